#include "quality/scoring_plan.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "executor/device_limits.h"
#include "quality/piecewise_encoder.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kMostTurnTokens = 2048;
/// On one device each turn costs a deployment, so turns are long.
constexpr std::uint64_t kTurnBytesOnOneDevice = std::uint64_t{1} << 30;
constexpr std::uint64_t kMostTurnTokensOnOneDevice = 16'384;

/// A finding names a file within its package, which is not enough where there are two.
ModelPlan checked_plan_of(const ModelToScore& model) {
  try {
    ModelPlan plan = runnable_plan(model.package, model.options.overrides);
    throw_if_errors(check_calbin(model.package));
    return plan;
  } catch (const Error& error) {
    fail(error.code(), "{}: {}", model.package.root.string(), error.what());
  }
}

/// What the tokenizer puts before a text. What it puts after one has no place in a window.
std::vector<Token> opening_of(const ModelText& text) {
  constexpr std::string_view kSample = "a";
  std::vector<Token> tokens = text.request_for_text(kSample).prompt;
  const std::vector<Token> own = encode_plain(*text.tokenizer, kSample);
  tokens.erase(std::search(tokens.begin(), tokens.end(), own.begin(), own.end()), tokens.end());
  return tokens;
}

/// One may go on where the other ends, and special tokens may be renamed, as a chat model's are.
void check_same_tokens(const ModelToScore& model, const ModelToScore& against) {
  const auto refuse = [&](const std::string& difference) {
    fail(ErrorCode::BadInput,
         "{} and {} have different tokenizers ({}), so their predictions cannot be compared; "
         "compare two builds of one model",
         model.package.root.string(), against.package.root.string(), difference);
  };
  const Tokenizer& ours = *model.text.tokenizer;
  const Tokenizer& theirs = *against.text.tokenizer;
  for (Token id = 0; id < std::min(ours.size(), theirs.size()); ++id) {
    if (ours.bytes_of(id) == theirs.bytes_of(id) || (ours.is_special(id) && theirs.is_special(id)))
      continue;
    refuse(fmt::format("token {} is {} in one and {} in the other", id, quote(ours.bytes_of(id)),
                       quote(theirs.bytes_of(id))));
  }
  if (!model.text.bos_id && opening_of(model.text) != opening_of(against.text)) {
    refuse("they start a text with different tokens");
  }
}

TextWindows choose_windows(std::vector<Token> opening, std::uint32_t context,
                           const std::string& whose, const PerplexityOptions& options) {
  TextWindows windows{std::move(opening), options.window.value_or(context)};
  const auto unscored = static_cast<std::uint32_t>(windows.opening.size()) + windows.first_scored();
  if (context <= unscored) {
    fail(ErrorCode::Unsupported, "the context of {} is too short to score a token in", whose);
  }
  if (windows.size > context || windows.size <= unscored) {
    fail(ErrorCode::InvalidArgument, "the window is {}; give from {} to {}, the context of {}",
         count_of(windows.size, "token"), unscored + 1, context, whose);
  }
  const std::uint32_t longest = windows.size - unscored;
  windows.stride = options.stride.value_or(std::min(windows.size / 2, longest));
  if (windows.stride == 0 || windows.stride > longest) {
    fail(ErrorCode::InvalidArgument,
         "the stride is {}; give from 1 to {}, so that windows of {} leave no token out",
         count_of(windows.stride, "token"), longest, windows.size);
  }
  return windows;
}

std::uint32_t choose_turn(std::uint32_t vocabulary, std::uint32_t chunk, bool on_one_device) {
  const std::uint64_t tokens = std::clamp<std::uint64_t>(
      (on_one_device ? kTurnBytesOnOneDevice : kTurnBytesInMemory) / sizeof(float) / vocabulary, 1,
      on_one_device ? kMostTurnTokensOnOneDevice : kMostTurnTokens);
  // In whole chunks, a turn's end costs no job.
  return static_cast<std::uint32_t>(tokens < chunk ? tokens : tokens / chunk * chunk);
}

}  // namespace

ScoringPlan plan_scoring(const ModelToScore& model, const std::optional<ModelToScore>& against,
                         const PerplexityOptions& options) {
  std::vector<const ModelToScore*> models{&model};
  if (against) models.push_back(&*against);
  std::uint32_t vocabulary = kMaxVocabulary;
  std::uint32_t context = std::numeric_limits<std::uint32_t>::max();
  std::uint32_t chunk = 1;
  std::string shortest;
  for (const ModelToScore* each : models) {
    const std::string name = each->package.root.string();
    if (!each->device) fail(ErrorCode::InvalidArgument, "{} has no device; open one", name);
    const ModelPlan plan = checked_plan_of(*each);
    if (!plan.gives_logits()) {
      fail(ErrorCode::Unsupported,
           "{} samples on the device and gives no logits, so it cannot score a text; compile it "
           "with a logits output",
           name);
    }
    const DeviceCapabilities device = each->device->capabilities();
    if (const std::uint32_t length = context_length_on(plan, device); length < context) {
      context = length;
      shortest = name + (device.keeps_kv ? "" : " on a device that keeps no KV");
    }
    vocabulary = std::min(vocabulary, *plan.vocabulary_size);
    if (each->text.tokenizer) vocabulary = std::min(vocabulary, each->text.tokenizer->size());
    chunk = std::max(chunk, plan.prefill_chunk);
  }

  ModelText text =
      against && !model.text.tokenizer && against->text.tokenizer ? against->text : model.text;
  if (model.text.bos_id) text.bos_id = model.text.bos_id;
  if (std::error_code ignored;
      !text.tokenizer && !std::filesystem::exists(model.package.root / "tokenizer.json", ignored)) {
    fail(ErrorCode::Unsupported,
         "{} has no tokenizer.json; copy the model's into it, or name its folder in the tokenizer "
         "option (--tokenizer)",
         model.package.root.string());
  }
  std::vector<Token> opening = opening_of(text);  // It throws why a tokenizer could not be read.
  const bool has_two = against && model.text.tokenizer && against->text.tokenizer;
  if (has_two) check_same_tokens(model, *against);
  return {
      .tokenizer = *text.tokenizer,
      .second_tokenizer = has_two ? against->text.tokenizer : std::nullopt,
      .vocabulary = vocabulary,
      .windows = choose_windows(std::move(opening), context, shortest, options),
      .turn_tokens = choose_turn(vocabulary, chunk, against && against->device == model.device)};
}

}  // namespace calrt
