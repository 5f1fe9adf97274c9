#include "text/jinja/formatting.h"

#include "support/fail.h"
#include "text/jinja/characters.h"
#include "text/jinja/printing.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

const Value& value_to_format(const Values& values, std::size_t index) {
  if (index >= values.size()) fail(ErrorCode::BadInput, "too few values for the format");
  return values[index];
}

[[noreturn]] void fail_format(std::string_view format) {
  fail(ErrorCode::Unsupported, "the format {} is not supported", quote(format));
}

}  // namespace

Value format_percents(const Text& pattern, const Values& values) {
  Text out;
  std::size_t done = 0;
  std::size_t used = 0;
  for (std::size_t at = 0; (at = pattern.view().find('%', done)) != kNowhere; done = at + 2) {
    spend_steps();
    const std::string_view format = pattern.view().substr(at, 2);
    out.append(pattern, done, format == "%%" ? at + 1 : at);
    if (format == "%%") continue;
    const Value& value = value_to_format(values, used++);
    if (format != "%s" && !(format == "%d" && value.is(Kind::Int))) fail_format(format);
    print(out, value);
  }
  if (used < values.size()) fail(ErrorCode::BadInput, "too many values for the format");
  out.append(pattern, done, pattern.size());
  return Value::string(std::move(out));
}

Value format_braces(const Text& pattern, const Values& positional, const Dict& keywords) {
  const std::string_view bytes = pattern.view();
  Text out;
  std::size_t done = 0;
  std::size_t used = 0;
  for (std::size_t at = 0; (at = bytes.find_first_of("{}", done)) != kNowhere;) {
    const bool doubled = at + 1 < bytes.size() && bytes[at + 1] == bytes[at];
    out.append(pattern, done, doubled ? at + 1 : at);
    const std::size_t end = doubled ? at + 1 : bytes.find('}', at);
    if (end == kNowhere || end == at) fail(ErrorCode::BadInput, "a format has a lone brace");
    done = end + 1;
    spend_bytes(kBytesPerStep + end - at);
    if (doubled) continue;
    const std::string_view field = bytes.substr(at + 1, end - at - 1);
    if (const auto index = field.empty() ? used++ : parse_unsigned(field)) {
      print(out, value_to_format(positional, *index));
    } else if (const Value* value = keywords.find(Value::string(field))) {
      print(out, *value);
    } else {
      fail_format(bytes.substr(at, done - at));
    }
  }
  out.append(pattern, done, pattern.size());
  return Value::string(std::move(out));
}

}  // namespace calrt::jinja
