#include "grammar/reply_constraint.h"

#include <algorithm>

#include "grammar/constrained_text.h"
#include "support/fail.h"
#include "text/reply/reply_syntax.h"

namespace calrt {
namespace {

/// A template that turns thinking off ends with a closed thought and some line ends.
constexpr std::size_t kTokensAfterClosedThought = 3;

/// A reasoning model has tokens of its own for its tags. A tag may go on in plain text.
std::optional<Token> token_of_tag(const Tokenizer& tokenizer, std::string_view tag) {
  return tokenizer.find(tag.substr(0, tag.find('>') + 1));
}

Constraint after_any_thought(const GenerationRequest& request, const Tokenizer& tokenizer) {
  if (request.reply.syntax == nullptr) return *request.constraint;
  const ThoughtSyntax& tags = request.reply.syntax->thought;
  if (!request.reply.starts_in_thought) {
    const std::optional<Token> close = token_of_tag(tokenizer, tags.close);
    const auto end =
        std::span(request.prompt).last(std::min(request.prompt.size(), kTokensAfterClosedThought));
    if (!close || std::ranges::count(end, *close) > 0) return *request.constraint;
  }
  const std::string close(tags.close);
  Constraint thought =
      Constraint::sequence({Constraint::free_text({close}), Constraint::literal(close),
                            Constraint::repeat(Constraint::literal("\n"), 0, 2)});
  if (!request.reply.starts_in_thought) {
    thought = Constraint::repeat(
        Constraint::sequence({Constraint::literal(std::string(tags.open)), thought}), 0, 1);
  }
  return Constraint::sequence({thought, *request.constraint});
}

}  // namespace

ReplyConstraint::ReplyConstraint(const GenerationRequest& request, const Tokenizer& tokenizer,
                                 std::uint32_t vocabulary)
    : text_(std::make_unique<ConstrainedText>(after_any_thought(request, tokenizer), tokenizer,
                                              request.end_ids)),
      vocabulary_(vocabulary) {
  const WorkMeter meter(kMatchingLimits);
  look_ahead();
}

ReplyConstraint::~ReplyConstraint() = default;

bool ReplyConstraint::is_whole_reply(std::string_view text) const { return text_->matches(text); }

Token ReplyConstraint::sample(Sampler& sampler, const LogitsView& logits) {
  const WorkMeter meter(kMatchingLimits);
  return sampler.sample(logits, *text_);
}

void ReplyConstraint::accept(Token token) {
  const WorkMeter meter(kMatchingLimits);
  if (!text_->accept(token)) {
    fail(ErrorCode::BadInput, "the constraint does not let the thought end at its thinking_budget");
  }
  forced_ = forced_token() == token ? forced_.subspan(1) : std::span<const Token>();
  if (forced_.empty()) look_ahead();
}

void ReplyConstraint::look_ahead() {
  has_ended_ = text_->has_ended();
  forced_ = text_->forced_tokens();
  const auto beyond =
      std::ranges::find_if(forced_, [&](Token each) { return each >= vocabulary_; });
  forced_ = forced_.first(beyond - forced_.begin());
}

}  // namespace calrt
