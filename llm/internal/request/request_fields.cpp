#include "request/request_fields.h"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "text/text.h"

namespace calrt {
namespace {

/// These concern billing, storage or speed. `model` is among them as there is only one.
constexpr std::string_view kFieldsWithoutEffect[] = {"metadata",
                                                     "model",
                                                     "prediction",
                                                     "prompt_cache_key",
                                                     "prompt_cache_options",
                                                     "prompt_cache_retention",
                                                     "safety_identifier",
                                                     "service_tier",
                                                     "store",
                                                     "user"};

/// Features that are not implemented, each with the value that turns it off. OpenAI's come first,
/// then those that clients of other servers send unasked.
constexpr std::string_view kNeutralValues = R"({
  "n": 1, "best_of": 1, "echo": false, "suffix": "", "response_format": {"type": "text"},
  "modalities": ["text"], "functions": [], "function_call": "none", "verbosity": "medium",
  "add_generation_prompt": true, "cache_prompt": true, "length_penalty": 1, "min_tokens": 0,
  "skip_special_tokens": true, "typical_p": 1, "use_beam_search": false
})";

}  // namespace

float real_between(const JsonField& field, double min, double max) {
  const double value = field.as_number();
  if (value < min || value > max) {
    field.fail(fmt::format("expected a number from {} to {}, found {}", min, max, value));
  }
  return static_cast<float>(value);
}

void RequestFields::read_flag(std::string_view name, bool& target) {
  read(name, [&](const JsonField& field) { target = field.as_bool(); });
}

void RequestFields::read_real(std::string_view name, float& target, double min, double max) {
  read(name, [&](const JsonField& field) { target = real_between(field, min, max); });
}

void RequestFields::refuse_missing(std::string_view name) {
  throw FieldError(
      {ErrorCode::BadInput, fmt::format("request: the field {} is missing", quote(name))},
      std::string(name), FieldError::Kind::Missing);
}

void RequestFields::refuse_the_rest() const {
  static const JsonDocument neutral_values = JsonDocument::parse(kNeutralValues, "neutral values");
  for (const auto& [name, field] : root_.members()) {
    if (field.is_null() || std::ranges::count(read_, name) > 0 ||
        std::ranges::count(kFieldsWithoutEffect, name) > 0) {
      continue;
    }
    const auto neutral = neutral_values.root().find(name);
    if (neutral && neutral->value() == field.value()) continue;
    throw FieldError({ErrorCode::Unsupported,
                      fmt::format("request: {} is not supported; leave it out{}", quote(name),
                                  neutral ? " or set it to " + dump_json(neutral->value()) : "")},
                     std::string(name), FieldError::Kind::Unknown);
  }
}

}  // namespace calrt
