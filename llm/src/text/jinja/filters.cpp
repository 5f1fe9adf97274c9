#include <charconv>
#include <cmath>
#include <optional>

#include "support/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/formatting.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

Value filter_default(const Value& input, const Arguments& arguments) {
  const auto [fallback, if_false] = arguments.bind("default_value", "boolean");
  if (if_false.is_true() ? input.is_true() : !input.is(Kind::Undefined)) return input;
  return arguments.size() == 0 ? Value::string("") : fallback;
}

Value filter_length(const Value& input, const Arguments& arguments) {
  arguments.bind();
  return Value::count(length_of(input));
}

Value filter_string(const Value& input, const Arguments& arguments) {
  arguments.bind();
  return stringify(input);
}

Value filter_safe(const Value& input, const Arguments& arguments) {
  return filter_string(input, arguments).as_markup();
}

Value filter_escape(const Value& input, const Arguments& arguments) {
  return escape_html(filter_string(input, arguments));
}

template <Case kStyle>
Value filter_case(const Value& input, const Arguments& arguments) {
  return change_case(filter_string(input, arguments).text(), kStyle);
}

Value filter_trim(const Value& input, const Arguments& arguments) {
  return strip(stringify(input).text(), arguments.bind("chars")[0], Ends::Both);
}

Value filter_replace(const Value& input, const Arguments& arguments) {
  const auto [old, replacement, count] = arguments.bind("old", "new", "count");
  if (arguments.size() < 2) fail(ErrorCode::BadInput, "replace needs two arguments");
  return replace(stringify(input).text(), stringify(old).text(), stringify(replacement).text(),
                 count);
}

Value filter_format(const Value& input, const Arguments& arguments) {
  return format_percents(stringify(input).text(), arguments.positional);
}

/// An indentation given as itself or as a number of spaces.
Text indentation(const Value& width) {
  if (width.is(Kind::String)) return width.text().slice(0, width.view().size());
  return operate(Operator::Multiply, Value::string(" "), width).text();
}

Value filter_indent(const Value& input, const Arguments& arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const Text margin = indentation(width.is(Kind::Undefined) ? Value::integer(4) : width);
  Text terminated;
  terminated.append(input.text());
  terminated.append("\n");
  const Values lines = split_lines(terminated);
  Text out;
  for (const Value& line : lines) {
    const bool is_first = &line == lines.data();
    if (!is_first) out.append("\n", input.is_marked());
    if (is_first ? first.is_true() : line.is_true() || blank.is_true()) out.append(margin);
    out.append(line.text());
  }
  return Value::string(std::move(out));
}

Value filter_tojson(const Value& input, const Arguments& arguments) {
  const auto [ensure_ascii, indent, separators, sort_keys] =
      arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonStyle style{.ensure_ascii = ensure_ascii.is_true(), .sort_keys = sort_keys.is_true()};
  if (!indent.is_absent()) {
    style.indent = indentation(indent);
    style.item_separator = Text(",");
  }
  if (!separators.is_absent()) {
    if (separators.items().size() != 2) separators.fail_expecting("two separators");
    spend_bytes(separators.items()[0].view().size() + separators.items()[1].view().size());
    style.item_separator = separators.items()[0].text();
    style.key_separator = separators.items()[1].text();
  }
  return to_json(input, style);
}

/// The number that `value` is or spells.
std::optional<Value> as_number(const Value& value) {
  if (value.is(Kind::Undefined)) value.fail_expecting("a number");
  if (value.is_number()) return value;
  if (!value.is(Kind::String)) return std::nullopt;
  const Value stripped = strip(value.text(), {}, Ends::Both);
  const std::string_view digits = stripped.view().substr(stripped.view().starts_with('+') ? 1 : 0);
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), whole);
  if (error == std::errc() && end == digits.end()) return Value::integer(whole);
  if (const auto real = parse_real(digits)) return Value::real(*real);
  return std::nullopt;
}

Value filter_int(const Value& input, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  const auto number = as_number(input);
  if (!number) return arguments.size() == 0 ? Value::integer(0) : fallback;
  if (number->is_whole()) return Value::integer(number->whole()).marked(input.is_marked());
  if (!(std::abs(number->number()) < 0x1p63)) {
    fail(ErrorCode::LimitExceeded, "a float does not fit an integer of 64 bits");
  }
  return Value::integer(static_cast<std::int64_t>(number->number())).marked(input.is_marked());
}

Value filter_float(const Value& input, const Arguments& arguments) {
  const auto [fallback] = arguments.bind("default");
  const auto number = as_number(input);
  if (!number) return arguments.size() == 0 ? Value::real(0) : fallback;
  return Value::real(number->number()).marked(input.is_marked());
}

Value filter_abs(const Value& input, const Arguments& arguments) {
  arguments.bind();
  return std::signbit(input.number()) ? negate(input) : negate(negate(input));
}

constexpr Builtin kFilters[] = {
    {"trim", filter_trim},
    {"length", filter_length},
    {"count", filter_length},
    {"tojson", filter_tojson},
    {"default", filter_default},
    {"d", filter_default},
    {"string", filter_string},
    {"safe", filter_safe},
    {"escape", filter_escape},
    {"e", filter_escape},
    {"replace", filter_replace},
    {"format", filter_format},
    {"indent", filter_indent},
    {"lower", filter_case<Case::Lower>},
    {"upper", filter_case<Case::Upper>},
    {"capitalize", filter_case<Case::Capitalized>},
    {"title", filter_case<Case::TitleWords>},
    {"int", filter_int},
    {"float", filter_float},
    {"abs", filter_abs},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& input, const Arguments& arguments) {
  // A filter such as map calls others.
  const Descent descent(kMaxEvaluationDepth);
  spend_steps();
  const Builtin* filter = find_builtin(kFilters, name);
  if (filter == nullptr) filter = find_builtin(sequence_filters(), name);
  if (filter == nullptr)
    fail(ErrorCode::Unsupported, "the filter {} is not supported", quote(name));
  return filter->call(input, arguments);
}

}  // namespace calrt::jinja
