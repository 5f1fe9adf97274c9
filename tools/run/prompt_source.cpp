#include "run/prompt_source.h"

#include <algorithm>
#include <cstdio>

#include "files/descriptor.h"
#include "files/input_file.h"
#include "files/piped_input.h"
#include "support/fail.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

/// Reads through `last`, or to the end.
std::string read_stdin_until(int last) {
  std::string bytes;
  for (int byte = 0; (byte = std::getchar()) != EOF;) {
    if (bytes.size() == kMaxPromptBytes) {
      fail(ErrorCode::LimitExceeded, "stdin has a prompt of over {}; shorten it",
           format_bytes(kMaxPromptBytes));
    }
    bytes += static_cast<char>(byte);
    if (byte == last) break;
  }
  if (std::ferror(stdin) != 0) fail(ErrorCode::Io, "cannot read stdin: {}", system_message());
  return bytes;
}

std::string read_prompt_text(const std::filesystem::path& path) {
  if (path == "-") return decode_text(read_stdin_until(EOF));
  return is_piped(path) ? decode_text(read_piped(path, kMaxPromptBytes))
                        : read_text_file(path, kMaxPromptBytes);
}

std::string without_last_line_ends(std::string text) {
  text.erase(text.find_last_not_of("\r\n") + 1);
  return text;
}

}  // namespace

std::optional<std::string> read_prompt(const RunOptions& options) {
  if (options.prompt_file.empty()) return options.prompt;
  const std::string text = read_prompt_text(options.prompt_file);
  const std::size_t offset = std::min(find_invalid_utf8(text), text.find('\0'));
  if (offset != std::string::npos) {
    fail(ErrorCode::BadInput, "{}:{}: this line is not UTF-8; save the file as UTF-8",
         options.prompt_file.string(),
         split(std::string_view(text).substr(0, offset), '\n').size());
  }
  if (text.find_first_not_of(" \t\n") == std::string::npos) {
    fail(ErrorCode::BadInput, "{}: is empty or blank; put the prompt in it",
         options.prompt_file == "-" ? "stdin" : options.prompt_file.string());
  }
  return without_last_line_ends(text);
}

std::optional<std::string> read_piped_line() {
  const std::string line = read_stdin_until('\n');
  if (line.empty()) return std::nullopt;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  return without_last_line_ends(
      line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
}

}  // namespace calrt::tools
