#include "run/piped_input.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "files/descriptor.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {

bool is_piped(const std::filesystem::path& path) {
  std::error_code ignored;
  const auto status = std::filesystem::status(path, ignored);
  return std::filesystem::is_fifo(status) || std::filesystem::is_character_file(status);
}

std::string read_piped(const std::filesystem::path& path, std::uint64_t max_bytes) {
  const auto fail_with_errno = [&] {
    const std::string reason = system_message();
    fail(ErrorCode::Io, "{}: cannot read: {}", path.string(), reason);
  };
  // Opened so, a FIFO that nobody writes to ends at once, where it would block for ever.
  const Descriptor source(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  if (!source || ::fcntl(source.get(), F_SETFL, 0) != 0) fail_with_errno();
  std::string bytes;
  std::array<char, 1 << 16> part{};
  for (ssize_t count = 0; (count = ::read(source.get(), part.data(), part.size())) != 0;) {
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    if (static_cast<std::uint64_t>(count) > max_bytes - bytes.size()) {
      fail(ErrorCode::LimitExceeded, "{}: gives more than the {} that fit; send less",
           path.string(), count_of(max_bytes, "byte"));
    }
    bytes.append(part.data(), static_cast<std::size_t>(count));
  }
  if (std::error_code ignored; bytes.empty() && std::filesystem::is_fifo(path, ignored)) {
    fail(ErrorCode::BadInput, "{}: is a FIFO that gave nothing; start its writer first",
         path.string());
  }
  return bytes;
}

}  // namespace calrt::tools
