#include "support/output_file.h"

#include <fcntl.h>

#include <atomic>

#include "support/fail.h"

namespace calrt {

OutputFile::OutputFile(const std::filesystem::path& path) : path_(path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (std::filesystem::exists(status) && !std::filesystem::is_regular_file(status)) {
    descriptor_ = Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  } else {
    // A link is written through, not replaced.
    if (auto target = std::filesystem::canonical(path, error); !error) path_ = std::move(target);
    static std::atomic<unsigned> counter;
    do {
      temporary_ = path_.parent_path() / fmt::format(".calrt-{}-{}.partial", ::getpid(), counter++);
      descriptor_ =
          Descriptor(::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    } while (!descriptor_ && errno == EEXIST);
  }
  if (!descriptor_) fail_with_errno();
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void OutputFile::commit() {
  if (temporary_.empty()) return;
  if (::fsync(descriptor_.get()) != 0 || ::rename(temporary_.c_str(), path_.c_str()) != 0) {
    fail_with_errno();
  }
  temporary_.clear();
}

void OutputFile::fail_with_errno() const {
  const std::string reason = system_message();
  fail(ErrorCode::Io, "{}: cannot write: {}; check the folder, its permissions and its free space",
       path_.string(), reason);
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  OutputFile file(path);
  file.write(bytes);
  file.commit();
}

void write_file(const std::filesystem::path& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    fail(ErrorCode::Io, "{}: cannot make the folder: {}; choose another path", path.string(),
         error.message());
  }
}

}  // namespace calrt
