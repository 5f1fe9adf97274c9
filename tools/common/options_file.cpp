#include "common/options_file.h"

#include <algorithm>
#include <string_view>

#include "files/input_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// What is in quotes, or else all up to a hash sign that follows white space.
std::string_view value_in(std::string_view text) {
  const std::string_view start = trim(text);
  if (!start.starts_with('"') && !start.starts_with('\'')) {
    text = text.substr(0, std::min(text.find(" #"), text.find("\t#")));
    if (std::min(text.find(" ;"), text.find("\t;")) != text.npos) {
      fail(ErrorCode::Usage, "start a comment after a value with #, or put the value in quotes");
    }
    return trim(text);
  }
  const std::size_t end = start.find(start[0], 1);
  // A backslash is refused, since its writer may have meant an escape.
  if (end == start.npos || start.substr(0, end).find('\\') != start.npos ||
      !trim(start.substr(end + 1, start.find('#', end) - end - 1)).empty()) {
    fail(ErrorCode::Usage,
         "a value in quotes is \"...\" or '...', with no backslash and nothing after it; the "
         "quotes may be left out");
  }
  return start.substr(1, end - 1);
}

}  // namespace

void read_options_file(const std::filesystem::path& path, const OptionTaker& take) {
  const std::string text = read_text_file(path, kMaxOptionsFileBytes, ErrorCode::Usage);
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    try {
      const std::size_t equals = line.find('=');
      const std::string_view name = trim(line.substr(0, equals));
      if (std::ranges::any_of(name, [](unsigned char byte) { return byte == 0 || byte > '~'; })) {
        fail(ErrorCode::Usage,
             "the name is not plain ASCII; look for a no-break space, or save the file as UTF-8");
      }
      // A key in base 64, on a line of its own, ends in "==".
      if (equals == line.npos || name.find_first_of(" \t:[") != name.npos ||
          line.substr(equals).starts_with("==")) {
        fail(ErrorCode::Usage,
             "expected NAME = VALUE, such as verbose = true; there are no sections");
      }
      const std::string_view value = value_in(line.substr(equals + 1));
      if (name.empty() || value.empty()) {
        fail(ErrorCode::Usage, "expected NAME = VALUE; give both, or take the line out");
      }
      take(std::string(name), std::string(value));
    } catch (const Error& error) {
      fail(ErrorCode::Usage, "{}:{}: {}", printable(path.native()), number, error.what());
    }
  }
}

void require_options_version(const std::string& given) {
  const auto version = parse_unsigned(given);
  if (version == 1U) return;
  fail(ErrorCode::Usage, "this release reads options of version 1, not {}; {}", quote(given),
       version > 1U ? "use a later CALRT" : "type it again as 1");
}

}  // namespace calrt::tools
