#include "serve/openai/completion_request.h"

#include <utility>
#include <vector>

#include <fmt/format.h>

#include "request/generation_fields.h"

namespace calrt::tools {
namespace {

GenerationRequest read_prompt(const JsonField& prompt, const ModelText& model,
                              std::uint32_t vocabulary,
                              std::optional<std::uint32_t> context_length) {
  if (!prompt.is_array()) return model.request_for_text_within(prompt.as_string(), context_length);
  std::vector<Token> tokens;
  for (const JsonField& id : prompt.elements()) tokens.push_back(id.as_uint32(0, vocabulary - 1));
  return model.request_for_tokens(std::move(tokens));
}

/// A list of numbers is one prompt.
std::vector<JsonField> prompts_in(const JsonField& field) {
  if (!field.is_array()) return {field};
  std::vector<JsonField> items = field.elements();
  if (items.empty() || !(items[0].is_string() || items[0].is_array())) return {field};
  return items;
}

Echo echo_of(const JsonField& prompt, const std::vector<Token>& tokens, const ModelText& model) {
  if (prompt.is_string()) return {prompt.as_string(), tokens};
  return {model.tokenizer ? model.tokenizer->decode(tokens, false) : "", tokens};
}

}  // namespace

void read_completion(RequestFields& fields, const ModelText& model, std::uint32_t vocabulary,
                     std::optional<std::uint32_t> context_length, ApiRequest& request) {
  ReplyFormat& format = request.format;
  bool echoes = false;
  fields.read_flag("echo", echoes);
  std::optional<std::uint32_t> alternatives;
  fields.read("logprobs", [&](const JsonField& field) {
    if (!field.is_bool() || field.as_bool()) alternatives = field.as_uint32(0, kMaxTopLogprobs);
  });
  fields.require("prompt", [&](const JsonField& field) {
    const std::vector<JsonField> prompts = prompts_in(field);
    format.prompts = prompts.size();
    if (format.choices() > kMaxChoices) {
      field.fail(fmt::format("{} prompts with an n of {} are more than {} choices; send fewer",
                             prompts.size(), format.choices_per_prompt, kMaxChoices));
    }
    std::size_t echoed = 0;
    for (const JsonField& prompt : prompts) {
      GenerationRequest generation = read_prompt(prompt, model, vocabulary, context_length);
      if (echoes) {
        echoed +=
            generation.prompt.size() * format.choices_per_prompt * (1 + alternatives.value_or(0));
        if (echoed > kMaxListedTokens) {
          field.fail(
              fmt::format("the echo would have more than {} tokens and alternatives; send "
                          "fewer prompts, or lower n or logprobs",
                          kMaxListedTokens));
        }
        format.echoes.push_back(echo_of(prompt, generation.prompt, model));
      }
      if (&prompt == prompts.data()) {
        request.generation = std::move(generation);
      } else {
        request.later_prompts.push_back(std::move(generation.prompt));
      }
    }
  });
  request.generation.max_new_tokens = kDefaultCompletionTokens;
  format.logprobs = alternatives.has_value();
  if (!alternatives) return;
  request.generation.sampling.logprobs = alternatives;
  if (echoes) request.generation.scoring = PromptScoring{.alternatives = *alternatives};
}

}  // namespace calrt::tools
