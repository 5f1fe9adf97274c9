#include "run/terminal_input.h"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "text/utf8.h"

namespace calrt::tools {

TerminalInput::TerminalInput() {
  // A Ctrl-D that waits in the terminal is an empty read now, and would be a NUL later.
  while (const auto count = fill({})) {
    if (*count > 0) continue;
    bytes_ += '\x04';
    break;
  }
}

std::optional<std::size_t> TerminalInput::fill(std::chrono::milliseconds patience) {
  pollfd input{.fd = STDIN_FILENO, .events = POLLIN};
  if (::poll(&input, 1, static_cast<int>(patience.count())) <= 0) return std::nullopt;
  std::array<char, 4096> part{};
  const ssize_t count = ::read(STDIN_FILENO, part.data(), part.size());
  if (count < 0 && (errno == EINTR || errno == EAGAIN)) return std::nullopt;
  if (count < 0) return 0;
  bytes_.erase(0, taken_);
  taken_ = 0;
  bytes_.append(part.data(), static_cast<std::size_t>(count));
  return count;
}

bool TerminalInput::has_more(std::chrono::milliseconds patience) {
  while (true) {
    if (follows_return_ && !unread().empty()) {
      if (unread().front() == '\n') ++taken_;
      follows_return_ = false;
    }
    if (!unread().empty() && decode_utf8(unread()).kind != Utf8Unit::Kind::Truncated) return true;
    const auto count = fill(patience);
    is_closed_ = count == 0;
    if (!count || is_closed_) return false;
  }
}

char32_t TerminalInput::peek() const {
  const char32_t character = decode_utf8(unread()).code_point;
  return character == '\n' ? '\r' : character;
}

char32_t TerminalInput::take() {
  const char32_t character = peek();
  follows_return_ = unread().front() == '\r';
  taken_ += decode_utf8(unread()).length;
  return character;
}

}  // namespace calrt::tools
