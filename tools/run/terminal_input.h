#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace calrt::tools {

/// The characters that come from a terminal on stdin, which is taken to speak UTF-8.
class TerminalInput {
 public:
  /// Takes in what was typed ahead, so make it while the terminal still edits lines itself.
  TerminalInput();

  /// Whether take() has a character, after a wait of at most `patience` or until a signal.
  bool has_more(std::chrono::milliseconds patience);
  bool is_closed() const { return is_closed_; }

  /// Each of these needs has_more(). Any line end is one '\r', and U+FFFD stands for bad bytes.
  char32_t peek() const;
  char32_t take();

 private:
  std::string_view unread() const { return std::string_view(bytes_).substr(taken_); }
  /// Returns how many bytes came, or nothing if there was none to read.
  std::optional<std::size_t> fill(std::chrono::milliseconds patience);

  std::string bytes_;
  std::size_t taken_ = 0;
  bool follows_return_ = false;
  bool is_closed_ = false;
};

}  // namespace calrt::tools
