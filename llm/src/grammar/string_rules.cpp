#include "grammar/string_rules.h"

#include <map>
#include <vector>

#include <fmt/format.h>

#include "text/utf8.h"

namespace calrt {
namespace {

/// A key that shares this many characters with a name must be that name.
constexpr std::size_t kLongestSharedKeyStart = 64;

/// The rest of a key, given the rests of the names that it has followed so far. An escape could
/// spell a name, so none comes before the key has left them all.
std::string rest_of_other_key(const std::vector<std::string_view>& rests, std::size_t depth) {
  std::map<char32_t, std::vector<std::string_view>> by_next;
  bool is_a_name = false;
  for (const std::string_view rest : rests) {
    if (rest.empty()) {
      is_a_name = true;
      continue;
    }
    const Utf8Unit next = decode_utf8(rest);
    if (next.code_point >= ' ' && next.code_point != '"' && next.code_point != '\\') {
      by_next[next.code_point].push_back(rest.substr(next.length));
    }
  }
  if (by_next.empty() && is_a_name) return "calrt_character calrt_string_rest";
  std::string taken;
  std::string choices = is_a_name ? "" : R"( | "\"")";
  for (const auto& [next, later] : by_next) {
    const std::string escaped = fmt::format("\\U{:08x}", static_cast<std::uint32_t>(next));
    taken += escaped;
    if (depth < kLongestSharedKeyStart) {
      choices += fmt::format(R"( | "{}" {})", escaped, rest_of_other_key(later, depth + 1));
    }
  }
  return fmt::format(R"(([^"\\\x00-\x1f{}] calrt_string_rest{}))", taken, choices);
}

/// Eight groups, or up to seven around a `::`.
std::string ipv6_regex() {
  constexpr int kGroups = 8;
  constexpr std::string_view kGroup = "[0-9a-fA-F]{1,4}";
  std::string regex = fmt::format("({0}:){{{1}}}{0}", kGroup, kGroups - 1);
  for (int before = 0; before < kGroups; ++before) {
    regex += before == 0 ? "|::" : fmt::format("|({}:){{{}}}:", kGroup, before);
    if (const int after = kGroups - 1 - before; after > 0) {
      regex += fmt::format("({0}(:{0}){{0,{1}}})?", kGroup, after - 1);
    }
  }
  return regex;
}

/// After RFC 3986, without addresses in brackets.
std::string uri_regex(bool may_be_relative) {
  const auto character = [](std::string_view more) {
    return fmt::format(R"(([\w.~!$&'()*+,;={}-]|%[0-9a-fA-F]{{2}}))", more);
  };
  const std::string segments = fmt::format("(/{}*)*", character(":@"));
  const std::string authority =
      fmt::format(R"(//({}*@)?{}*(:\d*)?)", character(":"), character(""));
  std::string start = fmt::format("[A-Za-z][A-Za-z0-9+.-]*:({0}{1}|/?({2}+{1})?)", authority,
                                  segments, character(":@"));
  if (may_be_relative) {
    start += fmt::format("|{0}{1}|/?({2}+{1})?", authority, segments, character("@"));
  }
  return fmt::format(R"(({0})(\?{1}*)?(#{1}*)?)", start, character(":@/?"));
}

}  // namespace

std::string_view shared_string_rules() {
  return R"(
basic_escape ::= ["\\/bfnrt] | "u" [0-9a-cA-CefEF] calrt_hex calrt_hex calrt_hex | "u" [dD] ([0-7] calrt_hex calrt_hex | [89abAB] calrt_hex calrt_hex "\\u" [dD] [c-fC-F] calrt_hex calrt_hex)
calrt_hex ::= [0-9a-fA-F]
calrt_character ::= [^"\\\x00-\x1f] | "\\" basic_escape
calrt_string_rest ::= "\"" | [^"\\\x00-\x1f] calrt_string_rest | "\\" basic_escape calrt_string_rest
)";
}

std::string string_of_length(std::uint64_t min, std::optional<std::uint64_t> max) {
  if (max) return fmt::format(R"("\"" calrt_character{{{},{}}} "\"")", min, *max);
  return fmt::format(R"("\"" calrt_character{{{}}} calrt_string_rest)", min);
}

std::string string_other_than(std::span<const std::string> names) {
  return R"("\"" )" + rest_of_other_key({names.begin(), names.end()}, 0);
}

std::optional<std::string> regex_of_format(std::string_view format) {
  const std::string year = R"((000[1-9]|00[1-9]\d|0[1-9]\d\d|[1-9]\d\d\d))";
  const std::string fourth = "(0[48]|[2468][048]|[13579][26])";
  const std::string date =
      "(" + year +
      R"(-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|)" +
      R"((\d\d)" + fourth + "|" + fourth + "00)-02-29)";
  const std::string minute = R"(([01]\d|2[0-3]):[0-5]\d)";
  const std::string time = minute + R"(:[0-5]\d(\.\d+)?(Z|[+-])" + minute + ")";
  const std::string label = "[A-Za-z0-9]([A-Za-z0-9-]{0,61}[A-Za-z0-9])?";
  const std::string host = label + R"((\.)" + label + ")*";
  const std::string atom = R"([\w!#$%&'*+/=?^`{|}~-]+)";
  const std::string octet = R"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d))";
  const std::string pointer = "(/([^~/]|~[01])*)*";
  if (format == "date") return date;
  if (format == "time") return time;
  if (format == "date-time") return date + "T" + time;
  if (format == "hostname") return host;
  if (format == "email" || format == "idn-email") return atom + R"((\.)" + atom + ")*@" + host;
  if (format == "ipv4") return octet + R"((\.)" + octet + "){3}";
  if (format == "json-pointer") return pointer;
  if (format == "relative-json-pointer") return R"((0|[1-9]\d*)(#|)" + pointer + ")";
  if (format == "uuid") return "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}";
  if (format == "duration") {
    const std::string clock = R"(T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S))";
    return R"(P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)()" + clock + ")?|" + clock + R"(|\d+W))";
  }
  if (format == "ipv6") return ipv6_regex();
  if (format == "uri" || format == "iri") return uri_regex(false);
  if (format == "uri-reference" || format == "iri-reference") return uri_regex(true);
  return std::nullopt;
}

bool is_standard_format(std::string_view format) {
  return format == "idn-hostname" || format == "regex" || format == "uri-template" ||
         regex_of_format(format);
}

}  // namespace calrt
