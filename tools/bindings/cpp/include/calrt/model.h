#pragma once

#include <concepts>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "calrt/llm/engine.h"
#include "calrt/llm/model_text.h"

namespace calrt {

/// A URI or an open device. The default, like an empty URI, is $CALRT_DEVICE if that is set,
/// "reference" for a package that calrt-pack made, and otherwise an attached device.
class DeviceChoice {
 public:
  DeviceChoice() = default;
  DeviceChoice(std::string uri) : uri_(std::move(uri)) {}
  DeviceChoice(const char* uri) : uri_(uri != nullptr ? uri : "") {}
  template <std::derived_from<DeviceIo> Device>
  DeviceChoice(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  std::shared_ptr<DeviceIo> open(const Calbin& package) const;

 private:
  std::string uri_;
  std::optional<std::shared_ptr<DeviceIo>> device_;
};

/// All of a language model that needs no device, and so all that can be refused before deploying.
struct ModelFiles {
  /// Throws as runnable_plan() and ModelText::load() do.
  explicit ModelFiles(Calbin calbin, const std::filesystem::path& tokenizer_folder = {},
                      Settings settings = {});

  Calbin package;
  Settings overrides;  ///< They win over the package's calrt.json.
  ModelPlan plan;
  ModelText text;
};

/// A language model on its devices. Any thread may call it, and their requests are batched.
///
/// `options` is a JSON object with the fields of an OpenAI chat request, as calrt-serve takes them,
/// and `json_schema`, `regex` or `grammar`. An unknown field is Unsupported, and a bad one
/// BadInput.
class Model {
 public:
  /// Loads the package in `folder` with its tokenizer and chat template, and deploys it.
  explicit Model(const std::filesystem::path& folder, const DeviceChoice& device = {},
                 const EngineOptions& options = {});
  /// On each of `devices`, or the default one. The overrides are those of `files`.
  explicit Model(ModelFiles files, const std::vector<DeviceChoice>& devices = {},
                 EngineOptions options = {});

  /// The assistant's next turn. Its thought goes to `reasoning_content`.
  Stream chat(const std::vector<ChatMessage>& messages, std::string_view options = "{}");
  /// What follows a text or some tokens, with no chat template.
  Stream generate(std::string_view prompt, std::string_view options = "{}");
  Stream generate(std::vector<Token> prompt, std::string_view options = "{}");

  /// What those submit, for you to adjust and give to engine().submit().
  GenerationRequest chat_request(const std::vector<ChatMessage>& messages,
                                 std::string_view options = "{}") const;
  GenerationRequest text_request(std::string_view prompt, std::string_view options = "{}") const;
  GenerationRequest text_request(std::vector<Token> prompt, std::string_view options = "{}") const;

  /// The tokens that generate() runs for `text`, or those of the text alone.
  std::vector<Token> tokenize(std::string_view text, bool add_special_tokens = true) const;
  /// InvalidArgument for an id outside the vocabulary.
  std::string detokenize(std::span<const Token> tokens, bool skip_special_tokens = false) const;

  /// The logits that follow each of the last `rows` tokens, vocabulary_size() to a row. It waits,
  /// and meanwhile calls `keep_waiting` ten times a second, which may throw to give up.
  /// InvalidLogits if no token could be chosen from a row.
  std::vector<float> logits(std::vector<Token> tokens, std::uint32_t rows = 1,
                            const std::function<void()>& keep_waiting = {});

  std::uint32_t vocabulary_size() const { return *files_.plan.vocabulary_size; }
  std::uint32_t context_length() const { return engine_.context_length(); }
  const Calbin& package() const { return files_.package; }
  const ModelText& text() const { return files_.text; }
  Engine& engine() { return engine_; }
  const Engine& engine() const { return engine_; }

 private:
  ModelFiles files_;
  Engine engine_;
};

}  // namespace calrt
