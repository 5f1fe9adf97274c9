#include "files/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "files/temporary_folder.h"
#include "support/copy_bytes.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

/// `transfer` is pread or pwrite.
template <typename Transfer, typename Bytes>
void transfer_all(Transfer transfer, const Descriptor& file, std::uint64_t offset, Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count =
        transfer(file.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) {
      fail(ErrorCode::Io, "a temporary file failed: {}; set TMPDIR to another folder",
           system_message(count < 0 ? errno : EIO));
    }
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

}  // namespace

Spool::Spool(std::uint64_t capacity, std::uint64_t most_in_memory) {
  if (capacity <= most_in_memory) {
    memory_.reserve(capacity);
    return;
  }
  const TemporaryFolder folder("calrt-spool");
  // Asking for more than there is would fill the disk before it failed.
  int problem = std::filesystem::space(folder.path()).available < capacity ? ENOSPC : 0;
  if (problem == 0) {
    file_ =
        Descriptor(::open((folder.path() / "bytes").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    problem = file_ ? ::posix_fallocate(file_.get(), 0, static_cast<off_t>(capacity)) : errno;
  }
  if (problem != 0) {
    fail(ErrorCode::Io, "cannot put {} aside in {}: {}; set TMPDIR to a folder with room",
         format_bytes(capacity), folder.path().parent_path().string(), system_message(problem));
  }
}

void Spool::append(std::span<const std::byte> bytes) {
  if (file_) {
    transfer_all(::pwrite, file_, size_, bytes);
  } else {
    memory_.insert(memory_.end(), bytes.begin(), bytes.end());
  }
  size_ += bytes.size();
}

void Spool::read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (file_) return transfer_all(::pread, file_, offset, bytes);
  copy_bytes(std::span(memory_).subspan(offset, bytes.size()), bytes.data());
}

}  // namespace calrt
