#include "serve/openai/logprobs.h"

#include <algorithm>

#include <fmt/core.h>

#include "serve/openai/json_text.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

/// JSON has no minus infinity, and the API gives this in its place.
constexpr float kLeastLogprob = -9999;

float finite_logprob(const TokenLogprob& entry) { return std::max(kLeastLogprob, entry.logprob); }

/// A JSON string, which for part of a character spells out the bytes as OpenAI does.
std::string token_name(Token token, const std::optional<Tokenizer>& tokenizer) {
  if (!tokenizer) return fmt::format(R"("token_id:{}")", token);
  const std::string bytes = tokenizer->bytes_of(token);
  if (find_invalid_utf8(bytes) == std::string::npos) return json_string(bytes);
  std::string name = "bytes:";
  for (const char byte : bytes) name += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return json_string(name);
}

std::string token_bytes(Token token, const std::optional<Tokenizer>& tokenizer) {
  if (!tokenizer) return "null";
  std::string numbers;
  for (const char byte : tokenizer->bytes_of(token)) {
    append_item(numbers, std::to_string(static_cast<unsigned char>(byte)));
  }
  return "[" + numbers + "]";
}

std::string chat_token_members(const TokenLogprob& entry,
                               const std::optional<Tokenizer>& tokenizer) {
  return fmt::format(R"("token":{},"logprob":{},"bytes":{})", token_name(entry.token, tokenizer),
                     finite_logprob(entry), token_bytes(entry.token, tokenizer));
}

/// A completion's alternatives always include the chosen token.
std::string completion_alternatives(const TokenLogprobs& token,
                                    const std::optional<Tokenizer>& tokenizer) {
  std::vector<TokenLogprob> entries = token.top;
  entries.push_back(token.chosen);
  std::vector<std::string> names;
  std::string members;
  for (const TokenLogprob& entry : entries) {
    std::string name = token_name(entry.token, tokenizer);
    if (std::ranges::count(names, name) > 0) continue;
    append_item(members, fmt::format("{}:{}", name, finite_logprob(entry)));
    names.push_back(std::move(name));
  }
  return "{" + members + "}";
}

std::size_t characters_begun_by(Token token, const std::optional<Tokenizer>& tokenizer) {
  if (!tokenizer || tokenizer->is_special(token)) return 0;
  return std::ranges::count_if(tokenizer->bytes_of(token),
                               [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

std::string chat_logprobs_json(std::span<const TokenLogprobs> tokens,
                               const std::optional<Tokenizer>& tokenizer) {
  std::string content;
  for (const TokenLogprobs& token : tokens) {
    std::string top;
    for (const TokenLogprob& entry : token.top) {
      append_item(top, "{" + chat_token_members(entry, tokenizer) + "}");
    }
    append_item(content, fmt::format(R"({{{},"top_logprobs":[{}]}})",
                                     chat_token_members(token.chosen, tokenizer), top));
  }
  return fmt::format(R"({{"content":[{}],"refusal":null}})", content);
}

std::string completion_logprobs_json(std::span<const TokenLogprobs> tokens,
                                     const std::optional<Tokenizer>& tokenizer,
                                     std::size_t& offset) {
  std::string names, values, alternatives, offsets;
  for (const TokenLogprobs& token : tokens) {
    append_item(names, token_name(token.chosen.token, tokenizer));
    append_item(values, fmt::format("{}", finite_logprob(token.chosen)));
    append_item(alternatives, completion_alternatives(token, tokenizer));
    append_item(offsets, std::to_string(offset));
    offset += characters_begun_by(token.chosen.token, tokenizer);
  }
  return fmt::format(
      R"({{"tokens":[{}],"token_logprobs":[{}],"top_logprobs":[{}],"text_offset":[{}]}})", names,
      values, alternatives, offsets);
}

}  // namespace calrt::tools
