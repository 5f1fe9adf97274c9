#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "support/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/characters.h"
#include "text/jinja/formatting.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"

namespace calrt::jinja {
namespace {

[[noreturn]] void fail_overflow() {
  fail(ErrorCode::LimitExceeded, "an integer does not fit 64 bits");
}

std::int64_t whole_power(std::int64_t base, std::int64_t exponent) {
  std::int64_t power = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(power, base, &power)) fail_overflow();
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) fail_overflow();
  }
  return power;
}

std::int64_t whole_arithmetic(Operator op, std::int64_t a, std::int64_t b) {
  if (op == Operator::Power) return whole_power(a, b);
  if (op == Operator::FloorDivide || op == Operator::Remainder) {
    // Dividing the lowest integer by -1 would trap.
    if (b == -1) return op == Operator::Remainder ? 0 : whole_arithmetic(Operator::Subtract, 0, a);
    const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    return op == Operator::Remainder ? a % b + (rounds_down ? b : 0)
                                     : a / b - (rounds_down ? 1 : 0);
  }
  std::int64_t result = 0;
  const bool overflowed = op == Operator::Add        ? __builtin_add_overflow(a, b, &result)
                          : op == Operator::Subtract ? __builtin_sub_overflow(a, b, &result)
                                                     : __builtin_mul_overflow(a, b, &result);
  if (overflowed) fail_overflow();
  return result;
}

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  if (rest == 0) return std::copysign(0.0, b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

double real_arithmetic(Operator op, double a, double b) {
  switch (op) {
    case Operator::Add:
      return a + b;
    case Operator::Subtract:
      return a - b;
    case Operator::Multiply:
      return a * b;
    case Operator::Divide:
      return a / b;
    case Operator::FloorDivide:
      return std::round((a - real_remainder(a, b)) / b);
    case Operator::Remainder:
      return real_remainder(a, b);
    default:
      return std::pow(a, b);
  }
}

Value arithmetic(Operator op, const Value& a, const Value& b) {
  const double x = a.number();
  const double y = b.number();
  const bool divides =
      op == Operator::Divide || op == Operator::FloorDivide || op == Operator::Remainder;
  const bool inverts = op == Operator::Power && y < 0;
  if ((divides && y == 0) || (inverts && x == 0)) fail(ErrorCode::BadInput, "division by zero");
  const Value result = a.is_whole() && b.is_whole() && op != Operator::Divide && !inverts
                           ? Value::integer(whole_arithmetic(op, a.whole(), b.whole()))
                           : Value::real(real_arithmetic(op, x, y));
  return result.marked(a.is_marked() || b.is_marked());
}

bool is_joinable(const Value& value) {
  return value.is(Kind::String) || value.is(Kind::List) || value.is(Kind::Tuple);
}

Value concatenate(const Value& a, const Value& b) {
  Text text;
  print(text, a);
  print(text, b);
  return Value::string(std::move(text));
}

Value add_sequences(const Value& a, const Value& b) {
  if (!b.is(a.kind())) b.fail_expecting(fmt::format("{} after \"+\"", a.type_name()));
  if (a.is_markup() || b.is_markup())
    return concatenate(escape_html(a), escape_html(b)).as_markup();
  if (a.is(Kind::String)) return concatenate(a, b);
  Values items = a.items();
  items.insert(items.end(), b.items().begin(), b.items().end());
  return Value::sequence(a.kind(), std::move(items));
}

Value repeat(const Value& part, std::int64_t times) {
  if (!part.is_true()) return part;
  if (part.is(Kind::String)) {
    Text text;
    for (; times > 0; --times) text.append(part.text());
    return Value::string(std::move(text));
  }
  Values items;
  for (; times > 0; --times) {
    spend_steps(part.items().size());
    items.insert(items.end(), part.items().begin(), part.items().end());
  }
  return Value::sequence(part.kind(), std::move(items));
}

bool contains(const Value& container, const Value& item) {
  if (container.is(Kind::String)) return find_text(container.view(), item.view()) != kNowhere;
  if (container.is(Kind::Dict)) return container.entries().find(item) != nullptr;
  const Value candidates = iterate(container);
  return std::any_of(candidates.items().begin(), candidates.items().end(),
                     [&](const Value& candidate) { return equal(candidate, item); });
}

bool equal_dicts(const Dict& a, const Dict& b) {
  return a.size() == b.size() && std::all_of(a.begin(), a.end(), [&](const Dict::Entry& entry) {
           const Value* other = b.find(entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

}  // namespace

Value operate(Operator op, const Value& a, const Value& b) {
  switch (op) {
    case Operator::Concatenate:
      return concatenate(a, b);
    case Operator::Equal:
      return Value::boolean(equal(a, b));
    case Operator::NotEqual:
      return Value::boolean(!equal(a, b));
    case Operator::Less:
      return Value::boolean(less(a, b));
    case Operator::LessOrEqual:
      return Value::boolean(less(a, b) || equal(a, b));
    case Operator::Greater:
      return Value::boolean(less(b, a));
    case Operator::GreaterOrEqual:
      return Value::boolean(less(b, a) || equal(a, b));
    case Operator::In:
      return Value::boolean(contains(b, a));
    case Operator::NotIn:
      return Value::boolean(!contains(b, a));
    default:
      break;
  }
  if (op == Operator::Add && is_joinable(a)) return add_sequences(a, b);
  if (op == Operator::Multiply && is_joinable(a)) return repeat(a, b.whole());
  if (op == Operator::Multiply && is_joinable(b)) return repeat(b, a.whole());
  if (op == Operator::Remainder && a.is(Kind::String)) {
    return format_percents(a.text(), b.is(Kind::Tuple) ? b.items() : Values{b});
  }
  return arithmetic(op, a, b);
}

Value negate(const Value& number) {
  return arithmetic(Operator::Multiply, number, Value::integer(-1));
}

bool equal(const Value& a, const Value& b) {
  spend_steps();
  if (a.is_whole() && b.is_whole()) return a.whole() == b.whole();
  if (a.is_number() && b.is_number()) return a.number() == b.number();
  if (a.kind() != b.kind()) return false;
  if (a.is_absent()) return true;
  if (a.is(Kind::Namespace)) return &a.attributes() == &b.attributes();
  if (a.shares_object_with(b)) return true;
  if (a.is(Kind::Dict)) return equal_dicts(a.entries(), b.entries());
  if (a.has_items()) {
    return std::equal(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(),
                      equal);
  }
  if (!a.is(Kind::String) || a.view().size() != b.view().size()) return false;
  spend_bytes(a.view().size());
  return a.view() == b.view();
}

bool less(const Value& a, const Value& b) {
  spend_steps();
  if (a.is_whole() && b.is_whole()) return a.whole() < b.whole();
  if (!is_joinable(a)) return a.number() < b.number();
  if (!b.is(a.kind())) b.fail_expecting(fmt::format("{} to compare with", a.type_name()));
  if (a.is(Kind::String)) {
    spend_bytes(std::min(a.view().size(), b.view().size()));
    return a.view() < b.view();
  }
  const auto [x, y] =
      std::mismatch(a.items().begin(), a.items().end(), b.items().begin(), b.items().end(), equal);
  return y != b.items().end() && (x == a.items().end() || less(*x, *y));
}

}  // namespace calrt::jinja
