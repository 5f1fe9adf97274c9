#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.h"

// What the readers of tokenizer.json's components have in common.
namespace calrt {

/// A component as a flat list of steps: a "Sequence", whose steps are in `list`, is unwrapped.
std::vector<JsonField> steps_of(const std::optional<JsonField>& component, std::string_view list);

const std::string& type_of(const JsonField& step);

/// Throws Unsupported, naming the step's type and the `supported` ones.
[[noreturn]] void refuse_step(const JsonField& step, std::string_view supported);

bool flag_of(const JsonField& step, std::string_view key, bool otherwise);

/// A string of `min_bytes` to `max_bytes` bytes.
const std::string& bounded_string(const JsonField& field, std::size_t min_bytes,
                                  std::size_t max_bytes);

/// A Replace step of a normalizer or a decoder.
struct Replacement {
  std::string from;
  std::string to;

  static Replacement read(const JsonField& step);
  std::string apply(std::string_view text) const;
};

}  // namespace calrt
