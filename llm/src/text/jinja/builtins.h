#pragma once

#include <span>
#include <string_view>

#include "text/jinja/arguments.h"

// The filters, tests, methods and functions that a template can call by name. A name that is not
// implemented is Unsupported.
namespace calrt::jinja {

Value apply_filter(std::string_view name, const Value& input, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& input, const Arguments& arguments);

bool has_method(Kind kind, std::string_view name);
Value call_method(std::string_view name, const Value& object, const Arguments& arguments);

bool has_function(std::string_view name);
/// For "namespace" this gives a dict: the evaluator, which owns namespaces, makes one of it.
Value call_function(std::string_view name, const Arguments& arguments);

/// A row of the tables behind the functions above.
struct Builtin {
  std::string_view name;
  Value (*call)(const Value& input, const Arguments& arguments);
};

inline const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  for (const Builtin& builtin : table) {
    if (builtin.name == name) return &builtin;
  }
  return nullptr;
}

/// The filters that work through a list or a dict.
std::span<const Builtin> sequence_filters();

}  // namespace calrt::jinja
