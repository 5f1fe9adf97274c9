// Jinja's tests: what may follow "is".
#include <optional>

#include "support/fail.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

constexpr std::pair<std::string_view, Operator> kComparisonTests[] = {
    {"eq", Operator::Equal},          {"equalto", Operator::Equal},
    {"==", Operator::Equal},          {"ne", Operator::NotEqual},
    {"!=", Operator::NotEqual},       {"lt", Operator::Less},
    {"lessthan", Operator::Less},     {"<", Operator::Less},
    {"le", Operator::LessOrEqual},    {"<=", Operator::LessOrEqual},
    {"gt", Operator::Greater},        {"greaterthan", Operator::Greater},
    {">", Operator::Greater},         {"ge", Operator::GreaterOrEqual},
    {">=", Operator::GreaterOrEqual}, {"in", Operator::In},
};

bool leaves_remainder(const Value& value, const Value& divisor, std::int64_t remainder) {
  return equal(operate(Operator::Remainder, value, divisor), Value::integer(remainder));
}

std::optional<bool> test_alone(std::string_view name, const Value& value) {
  if (name == "defined") return !value.is(Kind::Undefined);
  if (name == "undefined") return value.is(Kind::Undefined);
  if (name == "none") return value.is(Kind::None);
  if (name == "string") return value.is(Kind::String);
  if (name == "mapping") return value.is(Kind::Dict);
  if (name == "boolean") return value.is(Kind::Bool);
  if (name == "true") return value.is(Kind::Bool) && value.is_true();
  if (name == "false") return value.is(Kind::Bool) && !value.is_true();
  if (name == "integer") return value.is(Kind::Int);
  if (name == "float") return value.is(Kind::Float);
  if (name == "number") return value.is_number();
  if (name == "odd") return leaves_remainder(value, Value::integer(2), 1);
  if (name == "even") return leaves_remainder(value, Value::integer(2), 0);
  // In Jinja2 an undefined value has a length and can be called, if only to fail.
  const bool sized = value.has_items() || value.is(Kind::String) || value.is(Kind::Dict) ||
                     value.is(Kind::Undefined);
  if (name == "sequence") return sized;
  if (name == "iterable") return sized || value.is(Kind::Iterator);
  if (name == "callable") {
    return value.is(Kind::Macro) || value.is(Kind::Function) || value.is(Kind::Method) ||
           value.is(Kind::Undefined);
  }
  return std::nullopt;
}

const Value& operand_of(const Arguments& arguments) {
  if (arguments.size() != 1 || arguments.positional.empty()) {
    fail(ErrorCode::BadInput, "the test needs one argument");
  }
  return arguments.positional[0];
}

}  // namespace

bool apply_test(std::string_view name, const Value& input, const Arguments& arguments) {
  spend_steps();
  if (const auto result = test_alone(name, input)) {
    arguments.bind();
    return *result;
  }
  for (const auto& [spelling, op] : kComparisonTests) {
    if (name == spelling) return operate(op, input, operand_of(arguments)).is_true();
  }
  if (name == "divisibleby") return leaves_remainder(input, operand_of(arguments), 0);
  if (name == "sameas") {
    const Value& other = operand_of(arguments);
    return input.is(other.kind()) && input.shares_object_with(other) && equal(input, other);
  }
  fail(ErrorCode::Unsupported, "the test {} is not supported", quote(name));
}

}  // namespace calrt::jinja
