#include "serve/openai/logprobs.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "text/text.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

/// JSON has no minus infinity, and the API gives this in its place.
constexpr float kLeastLogprob = -9999;

/// Through text, so that it is written with a float's few digits and not with a double's.
Json finite_logprob(const TokenLogprob& entry) {
  const double value =
      parse_real(fmt::format("{}", std::max(kLeastLogprob, entry.logprob))).value_or(0);
  return value == std::floor(value) ? Json(static_cast<int>(value)) : Json(value);
}

/// For part of a character, it spells out the bytes as OpenAI does.
std::string token_name(Token token, const std::optional<Tokenizer>& tokenizer) {
  if (!tokenizer) return fmt::format("token_id:{}", token);
  std::string bytes = tokenizer->bytes_of(token);
  if (find_invalid_utf8(bytes) == std::string::npos) return bytes;
  std::string name = "bytes:";
  for (const char byte : bytes) name += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return name;
}

Json chat_token_json(const TokenLogprob& entry, const std::optional<Tokenizer>& tokenizer) {
  const std::string bytes = tokenizer ? tokenizer->bytes_of(entry.token) : "";
  return {
      {"token", token_name(entry.token, tokenizer)},
      {"logprob", finite_logprob(entry)},
      {"bytes", tokenizer ? Json(std::vector<std::uint8_t>(bytes.begin(), bytes.end())) : Json()}};
}

std::size_t characters_begun_by(Token token, const std::optional<Tokenizer>& tokenizer) {
  if (!tokenizer || tokenizer->is_special(token)) return 0;
  return std::ranges::count_if(tokenizer->bytes_of(token),
                               [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

Json chat_logprob_json(const TokenLogprobs& token, const std::optional<Tokenizer>& tokenizer) {
  Json json = chat_token_json(token.chosen, tokenizer);
  Json& top = json["top_logprobs"] = Json::array();
  for (const TokenLogprob& entry : token.top) top.push_back(chat_token_json(entry, tokenizer));
  return json;
}

Json completion_logprobs_json(std::span<const TokenLogprobs> tokens,
                              const std::optional<Tokenizer>& tokenizer, std::size_t& offset) {
  Json::array_t names, values, alternatives, offsets;
  for (const TokenLogprobs& token : tokens) {
    const std::string name = token_name(token.chosen.token, tokenizer);
    names.emplace_back(name);
    values.emplace_back(finite_logprob(token.chosen));
    // These always include the chosen token. Of two with one name, the first stays.
    Json& top = alternatives.emplace_back();
    for (const TokenLogprob& entry : token.top) {
      top.emplace(token_name(entry.token, tokenizer), finite_logprob(entry));
    }
    top.emplace(name, finite_logprob(token.chosen));
    offsets.emplace_back(offset);
    offset += characters_begun_by(token.chosen.token, tokenizer);
  }
  return {{"tokens", std::move(names)},
          {"token_logprobs", std::move(values)},
          {"top_logprobs", std::move(alternatives)},
          {"text_offset", std::move(offsets)}};
}

}  // namespace calrt::tools
