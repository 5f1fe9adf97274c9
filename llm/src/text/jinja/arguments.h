#pragma once

#include <array>
#include <span>
#include <string_view>

#include "text/jinja/value.h"

namespace calrt::jinja {

/// The arguments of a call, without the value that a filter, a test or a method applies to.
struct Arguments {
  Values positional;
  Dict keywords;

  std::size_t size() const { return positional.size() + keywords.size(); }

  /// The values of the named parameters, undefined where none was given. Throws if an argument
  /// fits no parameter.
  template <typename... Names>
  std::array<Value, sizeof...(Names)> bind(const Names&... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_into(values, std::array<std::string_view, sizeof...(Names)>{names...});
    return values;
  }
  void bind_into(std::span<Value> values, std::span<const std::string_view> names) const;

  /// All but the first `count` positional ones, to be handed on.
  Arguments after(std::size_t count) const;
};

}  // namespace calrt::jinja
