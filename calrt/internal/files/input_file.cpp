#include "files/input_file.h"

#include <fcntl.h>
#include <iconv.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>

#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

/// `bytes` start with their byte-order mark. U+FFFD stands for each unit that is no character.
std::string utf16_to_utf8(std::string bytes) {
  iconv_t converter = ::iconv_open("UTF-8", bytes[0] == '\xFE' ? "UTF-16BE" : "UTF-16LE");
  if (reinterpret_cast<std::intptr_t>(converter) == -1) {
    fail(ErrorCode::Unsupported, "this system's iconv cannot read UTF-16; save the file as UTF-8");
  }
  const std::unique_ptr<void, decltype(&::iconv_close)> owner(converter, ::iconv_close);
  std::string text((bytes.size() + 1) / 2 * kReplacementCharacter.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t left = bytes.size();
  std::size_t room = text.size();
  while (::iconv(converter, &from, &left, &to, &room) != 0 && left > 0) {
    const std::size_t skipped = std::min<std::size_t>(left, 2);
    from += skipped;
    left -= skipped;
    to += kReplacementCharacter.copy(to, room);
    room -= kReplacementCharacter.size();
  }
  text.resize(text.size() - room);
  return text;
}

/// In place, as a file may be a good part of the memory that there is.
void make_line_ends_unix(std::string& text) {
  std::size_t kept = text.find('\r');
  if (kept == std::string::npos) return;
  for (std::size_t at = kept; at < text.size(); ++at) {
    if (text[at] != '\r') {
      text[kept++] = text[at];
    } else if (text[at + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
}

std::string decoded(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    bytes = utf16_to_utf8(std::move(bytes));
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.erase(0, 3);
  make_line_ends_unix(bytes);
  return bytes;
}

void check_file_size(const InputFile& file, std::uint64_t max_bytes) {
  if (file.size() <= max_bytes) return;
  fail(ErrorCode::LimitExceeded,
       "{}: has {} bytes and the limit is {}; check that it is the right file",
       file.path().string(), file.size(), format_bytes(max_bytes));
}

[[noreturn]] void fail_to_open(const std::filesystem::path& path, ErrorCode blame) {
  const int number = errno;
  std::error_code no_link;
  const std::filesystem::path target = std::filesystem::read_symlink(path, no_link);
  // A Hugging Face cache is all links, and a copy of one folder of it breaks them.
  if (number == ENOENT && !no_link) {
    fail(blame, "{}: is a link to {}, which is not there; put the file itself in its place",
         path.string(), target.string());
  }
  fail(blame, "{}: cannot open: {}; check the path and its permissions", path.string(),
       system_message(number));
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path, ErrorCode blame)
    : path_(path),
      blame_(blame),
      // Without O_NONBLOCK, opening a FIFO would wait for a writer.
      descriptor_(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {
  struct stat status {};
  if (!descriptor_ || ::fstat(descriptor_.get(), &status) != 0) fail_to_open(path, blame);
  if (!S_ISREG(status.st_mode)) {
    const char* kind = S_ISDIR(status.st_mode)    ? "folder"
                       : S_ISFIFO(status.st_mode) ? "FIFO"
                                                  : "device";
    fail(blame, "{}: is a {}; a regular file is needed here", path.string(), kind);
  }
  size_ = static_cast<std::uint64_t>(status.st_size);
}

void InputFile::read_at(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        ::pread(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) {
      const std::string reason = system_message();
      fail(ErrorCode::Io, "{}: cannot read at byte {}: {}", path_.string(), offset, reason);
    }
    if (count == 0) {
      fail(blame_,
           "{}: has no byte {}; it is truncated or changed while it was read. Copy it again",
           path_.string(), offset);
    }
    offset += static_cast<std::uint64_t>(count);
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

std::vector<std::byte> InputFile::read_all(std::uint64_t max_bytes) const {
  check_file_size(*this, max_bytes);
  std::vector<std::byte> bytes(size_);
  read_at(0, bytes);
  return bytes;
}

bool InputFile::is_git_lfs_pointer() const {
  constexpr std::string_view kStart = "version https://git-lfs.github.com/spec/";
  constexpr std::uint64_t kMaxPointerBytes = 1024;
  if (size_ < kStart.size() || size_ > kMaxPointerBytes) return false;
  std::array<char, kStart.size()> start{};
  read_at(0, std::as_writable_bytes(std::span(start)));
  return std::string_view(start.data(), start.size()) == kStart;
}

void InputFile::refuse_git_lfs_pointer() const {
  if (!is_git_lfs_pointer()) return;
  fail(blame_, "{}: is a Git LFS pointer, not the file itself; run 'git lfs pull'", path_.string());
}

std::string read_text_file(const std::filesystem::path& path, std::uint64_t max_bytes,
                           ErrorCode blame) {
  const InputFile file(path, blame);
  file.refuse_git_lfs_pointer();
  check_file_size(file, max_bytes);
  std::string bytes(file.size(), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(bytes)));
  return decoded(std::move(bytes));
}

std::string decode_text(std::string_view bytes) { return decoded(std::string(bytes)); }

}  // namespace calrt
