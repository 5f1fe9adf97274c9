#include "grammar/reply_constraint.h"

#include <algorithm>
#include <limits>

#include "grammar/constrained_text.h"
#include "support/fail.h"
#include "text/reply/reply_syntax.h"
#include "text/reply/token_reader.h"

namespace calrt {
namespace {

/// A template that turns thinking off ends with a closed thought and some line ends.
constexpr std::size_t kTokensAfterClosedThought = 3;

/// Counted work misses XGrammar's search among open readings, which takes time but no memory.
constexpr std::chrono::milliseconds kFreeTimePerByte{1};

bool may_choose_to_think(const GenerationRequest& request, const Tokenizer& tokenizer) {
  const std::optional<Token> close = token_of_tag(tokenizer, request.reply.syntax->thought.close);
  const auto end =
      std::span(request.prompt).last(std::min(request.prompt.size(), kTokensAfterClosedThought));
  return close && std::ranges::count(end, *close) == 0;
}

ThoughtRules thought_rules_of(const GenerationRequest& request, const Tokenizer& tokenizer) {
  if (request.reply.syntax == nullptr) return {};
  return {.tags = &request.reply.syntax->thought,
          .is_open = request.reply.starts_in_thought,
          .may_open = may_choose_to_think(request, tokenizer)};
}

}  // namespace

ReplyConstraint::ReplyConstraint(const GenerationRequest& request, const Tokenizer& tokenizer,
                                 std::uint32_t vocabulary)
    : text_(std::make_unique<ConstrainedText>(request.constraint.value(), tokenizer,
                                              request.end_ids,
                                              thought_rules_of(request, tokenizer))),
      limits_(&kMatchingLimits),
      vocabulary_(vocabulary),
      suppressed_(request.suppression.suppress_tokens) {
  std::ranges::sort(suppressed_);
  const WorkMeter meter(kMatchingLimits);
  look_ahead();
  const std::vector<Token>& not_first = request.suppression.begin_suppress_tokens;
  if (!forced_.empty() && std::ranges::count(not_first, forced_.front()) > 0) forced_ = {};
}

ReplyConstraint::~ReplyConstraint() = default;

bool ReplyConstraint::is_whole_reply(std::string_view text) const { return text_->matches(text); }

Token ReplyConstraint::sample(SteeredSampler& sampler, const LogitsView& logits) {
  text_->mark();
  const WorkMeter meter(*limits_);
  return sampler.sample_filtered(logits, *text_);
}

void ReplyConstraint::accept(Token token) {
  text_->mark();
  const WorkMeter meter(*limits_);
  if (!text_->accept(token)) {
    fail(ErrorCode::BadInput, "the constraint does not let the thought end at its thinking_budget");
  }
  forced_ = forced_token() == token ? forced_.subspan(1) : std::span<const Token>();
  if (forced_.empty()) look_ahead();
  time_taken_ += meter.time();
  const auto bytes = static_cast<std::int64_t>(text_->accepted_bytes());
  if (time_taken_ > kMatchingLimits.processor_time + bytes * kFreeTimePerByte) text_->give_up();
}

void ReplyConstraint::undo() {
  // This is work that was within the limits once.
  const WorkLimits none{limits_->work, std::chrono::nanoseconds::max(),
                        std::numeric_limits<std::size_t>::max(), limits_->is_unwanted};
  const WorkMeter meter(none);
  text_->go_back();
}

void ReplyConstraint::look_ahead() {
  has_ended_ = text_->has_ended();
  forced_ = text_->forced_tokens();
  const auto beyond = std::ranges::find_if(forced_, [&](Token each) {
    return each >= vocabulary_ || std::ranges::binary_search(suppressed_, each);
  });
  forced_ = forced_.first(beyond - forced_.begin());
}

}  // namespace calrt
