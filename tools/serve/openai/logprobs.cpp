#include "serve/openai/logprobs.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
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

std::size_t characters_begun_in(std::string_view bytes) {
  return std::ranges::count_if(bytes, [](char byte) { return !continues_character(byte); });
}

std::size_t characters_begun_by(Token token, const std::optional<Tokenizer>& tokenizer) {
  if (!tokenizer || tokenizer->is_special(token)) return 0;
  return characters_begun_in(tokenizer->bytes_of(token));
}

/// The start of `text` that a prompt's token stands for. A tokenizer may add a special token or a
/// space that the text does not have.
std::string_view spelling_in(std::string_view text, Token token, const Tokenizer& tokenizer) {
  const std::string bytes = tokenizer.bytes_of(token);
  if (text.starts_with(bytes)) return text.substr(0, bytes.size());
  if (tokenizer.is_special(token)) return {};
  return text.substr(0, bytes.size() - (bytes.starts_with(' ') ? 1 : 0));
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

Json echo_logprobs_json(const Echo& echo, std::span<const TokenLogprobs> scores,
                        const std::optional<Tokenizer>& tokenizer, std::size_t& offset) {
  Json json = completion_logprobs_json(scores, tokenizer, offset);
  for (Json& list : json) list.insert(list.begin(), Json());
  if (!echo.tokens.empty()) json["tokens"][0] = token_name(echo.tokens[0], tokenizer);
  Json& offsets = json["text_offset"] = Json::array();
  offset = 0;
  std::string_view rest = echo.text;
  for (const Token token : echo.tokens) {
    offsets.push_back(offset);
    const std::string_view spelling = tokenizer ? spelling_in(rest, token, *tokenizer) : "";
    offset += characters_begun_in(spelling);
    rest.remove_prefix(spelling.size());
  }
  offset += characters_begun_in(rest);
  return json;
}

}  // namespace calrt::tools
