#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "calrt/llm/executor.h"
#include "calrt/llm/model_text.h"

// How well a package predicts a text, and how far it strays from another. See docs/quality.md.
namespace calrt {

/// A language model that is yet to be deployed.
struct ModelToScore {
  Calbin package;
  /// Two models may have the same one, and then take turns.
  std::shared_ptr<DeviceIo> device;
  /// Its tokenizer and `bos_id`. Of two models, one needs a tokenizer.
  ModelText text;
  ExecutorOptions options;
};

struct PerplexityOptions {
  /// The tokens in a window, with BOS. By default it is the context, or the shorter of two.
  std::optional<std::uint32_t> window;
  /// The tokens from one window's start to the next one's. By default it is half a window.
  std::optional<std::uint32_t> stride;
  std::uint32_t places = 5;  ///< The most that TextComparison lists.
  /// Counts scored tokens, from 0 on. The total is 0 for a pipe, whose length is not known.
  ProgressCallback progress;
  /// As in GenerationCallbacks. The report is then of the text so far.
  std::function<bool()> is_cancelled;
};

/// What one model made of a place in the text.
struct TokenPrediction {
  double probability = 0;  ///< Of the token that is there.
  Token expected = 0;      ///< The one that it found likeliest.
  std::string expected_text;
  double expected_probability = 0;
};

struct TextPlace {
  std::uint64_t index = 0;   ///< Among the text's tokens, from 0.
  std::uint64_t line = 1;    ///< From 1.
  std::uint64_t column = 1;  ///< In characters, from 1.
  Token token = 0;
  /// The token's characters, and a few words on either side.
  std::string before, text, after;
  double kl_divergence = 0;
  TokenPrediction model, against;
};

/// A divergence is KL(against || model), in nats, of the distributions that precede a token.
struct TextComparison {
  double perplexity = 0;  ///< That of `against`.
  double mean_kl_divergence = 0;
  double max_kl_divergence = 0;
  double top1_agreement = 0;      ///< The share of tokens, from 0 to 1.
  std::vector<TextPlace> places;  ///< Those that diverge at all, worst first.
};

struct PerplexityReport {
  /// Infinite if a token of the text has a logit of minus infinity. Like the other means, it is NaN
  /// if the work was cancelled before any token was scored.
  double perplexity = 0;
  std::uint64_t scored_tokens = 0;
  std::uint32_t window = 0;
  std::uint32_t stride = 0;
  bool cancelled = false;
  std::optional<TextComparison> comparison;
};

/// Deploys `model`, and `against` if given, and scores a plain text: a file, a pipe, or "-" for
/// stdin. Memory does not grow with the text.
///
/// What can be known is checked before deploying: Unsupported without logits or a tokenizer,
/// BadInput for tokenizers that differ or a file that is no text or too short, and InvalidArgument
/// for windows that do not fit. A logit that is NaN or plus infinity is InvalidLogits.
PerplexityReport measure_perplexity(const std::filesystem::path& path, ModelToScore model,
                                    std::optional<ModelToScore> against = {},
                                    const PerplexityOptions& options = {});

}  // namespace calrt
