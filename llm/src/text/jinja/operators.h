#pragma once

#include <cstdint>

#include "text/jinja/value.h"

namespace calrt::jinja {

enum class Operator : std::uint8_t {
  Add,
  Subtract,
  Multiply,
  Divide,
  FloorDivide,
  Remainder,
  Power,
  Concatenate,
  Equal,
  NotEqual,
  Less,
  LessOrEqual,
  Greater,
  GreaterOrEqual,
  In,
  NotIn,
};

/// `a OP b` as in Python, except that an integer beyond 64 bits is LimitExceeded.
Value operate(Operator op, const Value& a, const Value& b);
Value negate(const Value& number);

bool equal(const Value& a, const Value& b);
bool less(const Value& a, const Value& b);

}  // namespace calrt::jinja
