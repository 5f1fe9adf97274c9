#include "schedule/constrained_chooser.h"

#include <algorithm>

#include "calrt/error.h"
#include "grammar/compiler.h"

namespace calrt {
namespace {

/// A token is quick if it takes this share of the patience, and so many of them end a slow spell.
constexpr int kQuickShare = 4;
constexpr int kQuickTokensToReturn = 2;

}  // namespace

ConstrainedChooser::ConstrainedChooser(const GenerationRequest& request, const Tokenizer& tokenizer,
                                       std::uint32_t vocabulary,
                                       std::optional<std::chrono::nanoseconds> patience)
    : constraint_(request, tokenizer, vocabulary),
      end_ids_(request.end_ids),
      patience_(patience),
      limits_(kMatchingLimits) {
  limits_.is_unwanted = &is_unwanted_;
  if (patience) limits_.processor_time = *patience;
  constraint_.keep_within(limits_);
}

std::optional<Token> ConstrainedChooser::choose(std::optional<Token> forced,
                                                SteeredSampler& sampler, const LogitsView& logits) {
  token_ = forced;
  was_forced_ = forced.has_value();
  if (!patience_) {
    follow(sampler, logits);
    return token_;
  }
  if (!forced) time_since_draw_ = {};
  const bool tries_here = !is_slow_ && time_since_draw_ < *patience_;
  if (tries_here && follow_briefly(sampler, logits)) return token_;

  is_slow_ = true;
  limits_.processor_time = kMatchingLimits.processor_time;
  if (!token_) {
    logits.argmax();  // Useless logits must show while the device can be blamed.
    logits_.resize(logits.size());
    logits.to_floats(logits_);
  }
  late_ = std::async(std::launch::async, [this, &sampler, tries_here] {
    if (tries_here) constraint_.undo();
    const auto started = std::chrono::steady_clock::now();
    follow(sampler, LogitsView(std::span<const float>(logits_)));
    const bool was_quick = std::chrono::steady_clock::now() - started < *patience_ / kQuickShare;
    quick_tokens_ = was_quick ? quick_tokens_ + 1 : 0;
  });
  return std::nullopt;
}

std::optional<Token> ConstrainedChooser::collect(std::chrono::nanoseconds timeout) {
  if (late_.wait_for(timeout) != std::future_status::ready) return std::nullopt;
  late_.get();
  if (quick_tokens_ == kQuickTokensToReturn) {
    is_slow_ = false;
    quick_tokens_ = 0;
    time_since_draw_ = {};
    limits_.processor_time = *patience_;
  }
  return token_;
}

void ConstrainedChooser::follow(SteeredSampler& sampler, const LogitsView& logits) {
  if (!token_) token_ = constraint_.sample(sampler, logits);
  if (std::ranges::count(end_ids_, *token_) == 0) constraint_.accept(*token_);
}

bool ConstrainedChooser::follow_briefly(SteeredSampler& sampler, const LogitsView& logits) try {
  const auto started = std::chrono::steady_clock::now();
  follow(sampler, logits);
  time_since_draw_ += std::chrono::steady_clock::now() - started;
  return true;
} catch (const Error& error) {
  // Any other limit will be met again.
  if (error.code() != ErrorCode::LimitExceeded) throw;
  return false;
}

}  // namespace calrt
