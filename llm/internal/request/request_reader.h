#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "request/chat_request.h"

// What a Model does with its caller's words and tokens, for those who have no device.
namespace calrt {

/// Reads a request's options, as Model describes them.
struct RequestReader {
  const ModelText& text;
  std::uint32_t vocabulary = 0;
  std::uint32_t context_length = 0;

  GenerationRequest chat(std::string_view options, ChatTurn turn) const;
  /// `request` has the prompt, from a text or from tokens.
  GenerationRequest completion(std::string_view options, GenerationRequest request) const;
};

/// InvalidArgument for an id that neither the model nor its tokenizer has.
std::string decode_known_tokens(const ModelText& text, std::uint32_t vocabulary,
                                std::span<const Token> tokens, bool skip_special);

}  // namespace calrt
