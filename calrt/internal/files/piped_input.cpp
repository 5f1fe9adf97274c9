#include "files/piped_input.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {

bool is_piped(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  return std::filesystem::is_fifo(status) || std::filesystem::is_character_file(status);
}

PipedInput::PipedInput(const std::filesystem::path& path) : path_(path) {
  if (path == "-") {
    descriptor_ = Descriptor(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0));
  } else {
    // Opened so, a FIFO that nobody writes to ends at once, where it would block for ever.
    descriptor_ = Descriptor(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
    if (descriptor_ && ::fcntl(descriptor_.get(), F_SETFL, 0) != 0) fail_with_errno();
  }
  if (!descriptor_) fail_with_errno();
}

std::size_t PipedInput::read(std::span<std::byte> bytes) {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = ::read(descriptor_.get(), bytes.data() + done, bytes.size() - done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    if (count == 0) {
      if (std::error_code ignored; gave_any_ || !std::filesystem::is_fifo(path_, ignored)) break;
      fail(ErrorCode::BadInput, "{}: is a FIFO that gave nothing; start its writer first",
           path_.string());
    }
    gave_any_ = true;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

void PipedInput::fail_with_errno() const {
  const std::string reason = system_message();
  fail(ErrorCode::Io, "{}: cannot read: {}", path_.string(), reason);
}

std::string read_piped(const std::filesystem::path& path, std::uint64_t max_bytes) {
  PipedInput source(path);
  std::string bytes;
  std::array<char, 1 << 16> part{};
  for (std::size_t count = part.size(); count == part.size();) {
    count = source.read(std::as_writable_bytes(std::span(part)));
    if (count > max_bytes - bytes.size()) {
      fail(ErrorCode::LimitExceeded, "{}: gives more than the {} that fit; send less",
           path.string(), count_of(max_bytes, "byte"));
    }
    bytes.append(part.data(), count);
  }
  return bytes;
}

}  // namespace calrt
