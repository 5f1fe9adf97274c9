#include "text/chat/generation_config.h"

#include <nlohmann/json.hpp>

#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

/// Each has the value with which it does nothing, as an empty list does too.
constexpr std::string_view kIgnoredGenerationKeys = R"({
  "max_length": null, "max_new_tokens": null, "min_length": 0, "max_time": null,
  "stop_strings": null, "num_beams": 1, "num_beam_groups": 1, "num_return_sequences": 1,
  "penalty_alpha": 0, "dola_layers": null, "guidance_scale": 1, "token_healing": false,
  "typical_p": 1, "top_h": null, "epsilon_cutoff": 0, "eta_cutoff": 0,
  "no_repeat_ngram_size": 0, "encoder_no_repeat_ngram_size": 0, "encoder_repetition_penalty": 1,
  "presence_penalty": 0, "frequency_penalty": 0, "exponential_decay_length_penalty": null,
  "bad_words_ids": null, "sequence_bias": null, "force_words_ids": null, "constraints": null,
  "forced_bos_token_id": null, "forced_eos_token_id": null, "watermarking_config": null
})";

std::vector<Token> read_token_list(const JsonField& config, std::string_view key) {
  std::vector<Token> tokens;
  const auto list = config.find(key);
  if (!list) return tokens;
  for (const JsonField& id : list->elements()) {
    // A negative id matches no token.
    if (id.as_int64() >= 0) tokens.push_back(id.as_uint32());
  }
  return tokens;
}

}  // namespace

SamplingOptions read_sampling(const JsonField& config) {
  SamplingOptions options;
  const auto read = [&](std::string_view key, float& target) {
    const auto field = config.find(key);
    if (!field) return;
    target = static_cast<float>(field->as_number());
    try {
      validate(options);
    } catch (const Error& error) {
      field->fail(error.what());
    }
  };
  const auto do_sample = config.find("do_sample");
  if (do_sample && do_sample->as_bool()) options.temperature = 1;
  read("temperature", options.temperature);
  if (do_sample && !do_sample->as_bool()) options.temperature = 0;
  read("top_p", options.top_p);
  read("min_p", options.min_p);
  read("repetition_penalty", options.repetition_penalty);
  // Some files turn top-k off with -1.
  if (const auto top_k = config.find("top_k"); top_k && top_k->as_int64() > 0) {
    options.top_k = top_k->as_uint32();
  }
  return options;
}

TokenSuppression read_suppression(const JsonField& config) {
  TokenSuppression suppression{
      .suppress_tokens = read_token_list(config, "suppress_tokens"),
      .begin_suppress_tokens = read_token_list(config, "begin_suppress_tokens")};
  if (const auto least = config.find("min_new_tokens"); least && least->as_int64() > 0) {
    suppression.min_new_tokens = least->as_uint32();
  }
  return suppression;
}

void warn_of_ignored_keys(const JsonField& config) {
  static const auto ignored = JsonDocument::parse(kIgnoredGenerationKeys, "ignored keys");
  std::vector<std::string> keys;
  for (const auto& [key, neutral] : ignored.root().members()) {
    const auto field = config.find(key);
    if (field && !field->value().empty() && field->value() != neutral.value())
      keys.emplace_back(key);
  }
  if (keys.empty()) return;
  log_warning(
      "generation_config.json: results can differ from those that the model's makers intend, since "
      "these are not applied: {}; remove them to silence this",
      join(keys));
}

}  // namespace calrt
