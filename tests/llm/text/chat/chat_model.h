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

inline std::string prompt_text(const ModelText& model, const Chat& chat,
                               const ChatOptions& options = {}) {
  return model.tokenizer->decode(model.request_for_chat(chat, options).prompt, false);
}

}  // namespace calrt::test
