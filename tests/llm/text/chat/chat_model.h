#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/model_text.h"
#include "harness/byte_tokenizer.h"
#include "harness/scratch.h"

namespace calrt::test {

using Chat = std::vector<ChatMessage>;

/// The byte tokenizer, with its ChatML template or the one given.
inline ModelText chat_model(std::string_view source = {}) {
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), 300);
  if (!source.empty()) scratch.write("chat_template.jinja", source);
  return ModelText::load({.root = scratch.path()});
}

/// The same, with <|user|> as a control token in the place of <|im_start|>.
inline ModelText model_with_user_token(std::string_view source) {
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), 300);
  std::string vocabulary = read_file(scratch / "tokenizer.json");
  for (std::size_t at = 0; (at = vocabulary.find("im_start")) != std::string::npos;) {
    vocabulary.replace(at, 8, "user");
  }
  scratch.write("tokenizer.json", vocabulary);
  scratch.write("chat_template.jinja", source);
  return ModelText::load({.root = scratch.path()});
}

inline std::string prompt_text(const ModelText& model, const Chat& chat,
                               const ChatOptions& options = {}) {
  return model.tokenizer->decode(model.request_for_chat(chat, options).prompt, false);
}

}  // namespace calrt::test
