#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/constraint.h"

namespace calrt {

struct Constraint::Node {
  enum class Kind : std::uint8_t {
    Schema,
    Regex,
    Grammar,
    Literal,
    Sequence,
    OneOf,
    Repeat,
    FreeText,
    Triggered,
  };

  Kind kind = Kind::Literal;
  std::string text;
  std::vector<Constraint> parts;  ///< Those of free text are the literals that it excludes.
  SchemaOptions options;          ///< A regex and a grammar have only its `source`.
  std::uint32_t min = 0;
  std::optional<std::uint32_t> max;

  // With all below it.
  std::size_t bytes = 0;
  std::size_t depth = 0;
};

}  // namespace calrt
