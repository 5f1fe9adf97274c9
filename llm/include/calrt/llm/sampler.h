#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "calrt/llm/logits.h"

namespace calrt {

/// The most alternatives that SamplingOptions::logprobs may ask for.
inline constexpr std::uint32_t kMaxLogprobs = 1024;

/// Added to a token's logit. Minus infinity rules the token out.
struct LogitBias {
  Token token = 0;
  float bias = 0;

  bool operator==(const LogitBias&) const = default;
};

/// How a token is chosen; the defaults are greedy. The steps run in this order: bias, penalties,
/// temperature, top-k, top-p, min-p.
struct SamplingOptions {
  float temperature = 0;    ///< 0 is greedy: top_k, top_p, min_p and seed then have no effect.
  std::uint32_t top_k = 0;  ///< Keeps the k likeliest tokens; 0 keeps all.
  float top_p = 1;          ///< Keeps the fewest likeliest tokens whose probability reaches this.
  float min_p = 0;          ///< Keeps tokens at least this many times as likely as the likeliest.
  /// Divides a positive logit, and multiplies a negative one, of each prompt or generated token.
  float repetition_penalty = 1;
  float presence_penalty = 0;   ///< Subtracted from the logit of each generated token.
  float frequency_penalty = 0;  ///< The same, once for each time that it was generated.
  /// Entries for one token add up. One for a token beyond the logits has no effect.
  std::vector<LogitBias> logit_bias;
  std::optional<std::uint64_t> seed;  ///< Without one, each Sampler draws its own.
  /// Asks for Sampler::logprobs(), with this many alternatives.
  std::optional<std::uint32_t> logprobs;

  bool operator==(const SamplingOptions&) const = default;
};

/// InvalidArgument, naming the field and its range, if an option is out of range or NaN.
void validate(const SamplingOptions& options);

struct TokenLogprob {
  Token token = 0;
  float logprob = 0;  ///< A natural logarithm.

  bool operator==(const TokenLogprob&) const = default;
};

/// Log-probabilities under the model's own distribution: before bias, penalties and temperature.
struct TokenLogprobs {
  TokenLogprob chosen;
  /// The likeliest tokens, best first, the chosen one too if it is among them. A token that is
  /// banned, or whose logit is NaN or minus infinity, is left out.
  std::vector<TokenLogprob> top;

  bool operator==(const TokenLogprobs&) const = default;
};

/// Chooses the tokens of one sequence. One thread at a time may use it.
class Sampler {
 public:
  /// `prompt` counts for the repetition penalty. `banned` tokens are never chosen. Neither span is
  /// kept. InvalidArgument as for validate().
  explicit Sampler(SamplingOptions options, std::span<const Token> prompt = {},
                   std::span<const Token> banned = {});
  Sampler(Sampler&&) noexcept;
  Sampler& operator=(Sampler&&) noexcept;
  ~Sampler();

  /// Chooses the next token and records it for the penalties. The n-th token depends only on the
  /// seed, the values of the logits and the tokens before it. InvalidLogits if no token can be
  /// chosen; a call that throws changes nothing.
  Token sample(const LogitsView& logits);

  /// Those of the last token. Empty unless SamplingOptions::logprobs is set.
  const TokenLogprobs& logprobs() const;

 private:
  friend class SteeredSampler;
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace calrt
