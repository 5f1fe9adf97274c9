#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "calrt/calbin.h"
#include "calrt/error.h"
#include "calrt/llm/chat_template.h"
#include "calrt/llm/generation.h"
#include "calrt/llm/tokenizer.h"

namespace calrt {

/// A model's text side, as its Hugging Face files give it. Any of the files may be absent.
class ModelText {
 public:
  std::optional<Tokenizer> tokenizer;
  std::optional<ChatTemplate> chat_template;
  SamplingOptions sampling;  ///< From generation_config.json; greedy without one.
  /// All that generation_config.json, config.json and tokenizer_config.json name.
  std::vector<Token> end_ids;
  /// If set, every prompt starts with this id, once. load() leaves that to the files.
  std::optional<Token> bos_id;
  TokenSuppression suppression;  ///< From generation_config.json.

  /// Reads the files in the package's folder. Those in `tokenizer_folder`, if one is given, win.
  /// A chat template that cannot be read, or a package's tokenizer of an unsupported kind, fails
  /// only the requests that need it.
  static ModelText load(const Calbin& package, const std::filesystem::path& tokenizer_folder = {});

  /// Each of these makes a request with the model's own sampling and end ids. Text and chats
  /// are Unsupported without a tokenizer, and chats without a template. A chat's opening "system"
  /// and "developer" messages become one system turn.
  GenerationRequest request_for_tokens(std::vector<Token> prompt) const;
  GenerationRequest request_for_text(std::string_view prompt) const {
    return request_for_text_within(prompt, std::nullopt);
  }
  GenerationRequest request_for_chat(std::span<const ChatMessage> messages,
                                     const ChatOptions& options = {}) const {
    return request_for_chat_within(messages, options, std::nullopt);
  }

  /// The same for the model's `context_length`, which ChatOptions::truncate_history needs. They
  /// stop with ContextFull once the prompt is well past it.
  GenerationRequest request_for_text_within(std::string_view prompt,
                                            std::optional<std::uint32_t> context_length) const;
  GenerationRequest request_for_chat_within(std::span<const ChatMessage> messages,
                                            const ChatOptions& options,
                                            std::optional<std::uint32_t> context_length) const;

  /// The text that request_for_chat() encodes, if it drops no turn.
  MarkedText render_chat(std::span<const ChatMessage> messages,
                         const ChatOptions& options = {}) const;

  /// Whether the model has a chat template, readable or not.
  bool is_chat_model() const { return chat_template || template_failure_; }

  /// The tokenizer, or else the Error that says why there is none.
  const Tokenizer& required_tokenizer() const;

 private:
  void load_tokenizer_and_template(const std::filesystem::path& package,
                                   const std::filesystem::path& preferred);
  const ChatTemplate& required_template() const;
  MarkedText render_watched(std::span<const ChatMessage> messages, const ChatOptions& options,
                            const jinja::OutputWatch& watch) const;

  std::optional<Error> tokenizer_failure_;
  std::optional<Error> template_failure_;
};

}  // namespace calrt
