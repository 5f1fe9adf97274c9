#include "calrt/model.h"

#include <chrono>
#include <utility>

#include "calrt/device/registry.h"
#include "reference_format/target.h"
#include "request/request_reader.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::chrono::milliseconds kKeepWaitingInterval{100};

Engine start_engine(const ModelFiles& files, const std::vector<DeviceChoice>& choices,
                    EngineOptions options) {
  std::vector<std::shared_ptr<DeviceIo>> devices;
  devices.reserve(choices.size());
  for (const DeviceChoice& choice : choices) devices.push_back(choice.open(files.package));
  if (devices.empty()) devices.push_back(DeviceChoice().open(files.package));
  options.executor.overrides = files.overrides;
  return {files.package, std::move(devices), files.text.tokenizer, options};
}

}  // namespace

std::shared_ptr<DeviceIo> DeviceChoice::open(const Calbin& package) const {
  if (!device_) return open_device_for(package, uri_);
  if (*device_) check_reference_target((*device_)->capabilities(), package);
  return *device_;
}

ModelFiles::ModelFiles(Calbin calbin, const std::filesystem::path& tokenizer_folder,
                       Settings settings)
    : package(std::move(calbin)),
      overrides(std::move(settings)),
      plan(runnable_plan(package, overrides)),
      text(ModelText::load(package, tokenizer_folder)) {}

Model::Model(const std::filesystem::path& folder, const DeviceChoice& device,
             const EngineOptions& options)
    : Model(ModelFiles(load_calbin(folder), {}, options.executor.overrides), {device}, options) {}

Model::Model(ModelFiles files, const std::vector<DeviceChoice>& devices, EngineOptions options)
    : files_(std::move(files)), engine_(start_engine(files_, devices, std::move(options))) {}

Stream Model::chat(const std::vector<ChatMessage>& messages, std::string_view options) {
  return engine_.submit(chat_request(messages, options));
}

Stream Model::generate(std::string_view prompt, std::string_view options) {
  return engine_.submit(text_request(prompt, options));
}

Stream Model::generate(std::vector<Token> prompt, std::string_view options) {
  return engine_.submit(text_request(std::move(prompt), options));
}

std::vector<Token> Model::tokenize(std::string_view text, bool add_special_tokens) const {
  if (add_special_tokens) return files_.text.request_for_text(text).prompt;
  return files_.text.required_tokenizer().encode(text, {.add_special_tokens = false});
}

std::string Model::detokenize(std::span<const Token> tokens, bool skip_special_tokens) const {
  return decode_known_tokens(files_.text, vocabulary_size(), tokens, skip_special_tokens);
}

std::vector<float> Model::logits(std::vector<Token> tokens, std::uint32_t rows,
                                 const std::function<void()>& keep_waiting) {
  if (!files_.plan.gives_logits()) {
    fail(ErrorCode::Unsupported, "the package samples on the device, so it gives no logits");
  }
  if (!tokens.empty() && (rows == 0 || rows > tokens.size())) {
    fail(ErrorCode::InvalidArgument, "there are no {} rows of logits for {}; ask for 1 to {}", rows,
         count_of(tokens.size(), "token"), tokens.size());
  }
  const auto first = static_cast<std::uint32_t>(tokens.size() - rows);
  GenerationRequest request{.prompt = std::move(tokens), .max_new_tokens = 1};
  if (rows > 1) request.scoring = PromptScoring{.first = first + 1};

  // The device's thread shares them, since it may go on for a job after this has given up.
  const auto values = std::make_shared<std::vector<float>>();
  const std::size_t width = vocabulary_size();
  const auto keep = [=](std::uint32_t index, const LogitsView& row) {
    values->resize(rows * width);
    row.to_floats(std::span(*values).subspan((index - first) * width, width));
  };
  const Stream stream = engine_.submit_with(std::move(request), {.on_logits = keep});
  while (keep_waiting && !stream.wait_for_result(kKeepWaitingInterval)) keep_waiting();
  if (stream.result().finish_reason == FinishReason::Cancelled) {
    fail(ErrorCode::InvalidArgument, "the model was stopped before it gave the logits");
  }
  return std::move(*values);
}

}  // namespace calrt
