#include "common/options_file.h"

#include <algorithm>
#include <string_view>

#include "files/input_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// Up to a hash sign that follows white space and is not in quotes.
std::string_view without_comment(std::string_view value) {
  const std::string_view start = trim(value);
  if (start.starts_with('"') || start.starts_with('\'') || start.starts_with('`')) {
    const std::size_t end = start.find(start[0], 1);
    // Releases of CLI11 differ in how they read anything else.
    if (start[0] == '`' || end == start.npos || start.substr(0, end).find('\\') != start.npos ||
        !trim(start.substr(end + 1, start.find('#', end) - end - 1)).empty()) {
      fail(ErrorCode::Usage,
           "a value in quotes is \"...\" or '...', with no backslash and nothing after it; the "
           "quotes may be left out");
    }
    return start.substr(0, end + 1);
  }
  return trim(value.substr(0, std::min(value.find(" #"), value.find("\t#"))));
}

}  // namespace

void read_options_file(const std::filesystem::path& path,
                       const std::function<void(const std::string& line)>& take) {
  const std::string text = read_text_file(path, kMaxOptionsFileBytes, ErrorCode::Usage);
  std::size_t number = 0;
  for (std::string_view line : split(text, '\n')) {
    ++number;
    line = trim(line);
    if (line.empty() || line.starts_with('#') || line.starts_with(';')) continue;
    try {
      const std::size_t equals = line.find('=');
      const std::string_view name = trim(line.substr(0, equals));
      if (equals == line.npos || name.find_first_of(" \t:[") != name.npos) {
        fail(ErrorCode::Usage,
             "expected NAME = VALUE, such as verbose = true; there are no sections");
      }
      take(fmt::format("{} = {}", name, without_comment(line.substr(equals + 1))));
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
