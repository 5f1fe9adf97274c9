#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/constraint.h"

namespace calrt {

struct CompiledConstraint;

struct Constraint::Node {
  enum class Kind : std::uint8_t {
    Schema,
    GemmaSchema,
    Regex,
    Grammar,
    Literal,
    Sequence,
    OneOf,
    Repeat,
    FreeText,
    Triggered,
  };

  /// The values of a JSON schema, in ArgumentStyle::Gemma.
  static Constraint gemma_schema(std::string schema, SchemaOptions options);

  Kind kind = Kind::Literal;
  std::string text;
  std::vector<Constraint> parts;  ///< Those of free text are the literals that it excludes.
  SchemaOptions options;          ///< A regex and a grammar have only its `source`.
  std::uint32_t min = 0;
  std::optional<std::uint32_t> max;

  // With all below it.
  std::size_t bytes = 0;
  std::size_t depth = 0;

  /// Set by compile(), under its lock, so that no eviction from the cache has it compiled again.
  mutable std::shared_ptr<const CompiledConstraint> compiled;
};

}  // namespace calrt
