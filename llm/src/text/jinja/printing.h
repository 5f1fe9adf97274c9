#pragma once

#include <optional>

#include "text/jinja/value.h"

// Values as text. What is printed for a value of the caller's is marked, punctuation included.
namespace calrt::jinja {

/// Appends Python's str(value).
void print(Text& out, const Value& value);
/// Python's str(value).
Value stringify(const Value& value);

/// The arguments of Python's json.dumps().
struct JsonStyle {
  bool ensure_ascii = false;
  bool sort_keys = false;
  std::optional<Text> indent;
  Text item_separator{", "};
  Text key_separator{": "};
};

Value to_json(const Value& value, const JsonStyle& style);

}  // namespace calrt::jinja
