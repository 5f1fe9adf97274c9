#include "grammar/reply_constraint.h"

#include <algorithm>
#include <string>
#include <utility>

#include "grammar/constrained_text.h"
#include "support/fail.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"

namespace calrt {
namespace {

/// A template that turns thinking off ends with a closed thought and some line ends.
constexpr std::size_t kTokensAfterClosedThought = 3;

/// An answer may be able to spell a thought's tag. So the grammar of a reply that may open a
/// thought starts with a mark, which is no part of the reply, and after the second there must be
/// one.
constexpr std::string_view kUndecidedMark = "?";
constexpr std::string_view kThoughtMark = "!";

std::string_view without_leading_space(std::string_view text) {
  const std::string_view words = trim(text);
  return words.empty() ? words : text.substr(static_cast<std::size_t>(words.data() - text.data()));
}

/// A reasoning model has tokens of its own for its tags. A tag may go on in plain text.
std::optional<Token> token_of_tag(const Tokenizer& tokenizer, std::string_view tag) {
  return tokenizer.find(tag.substr(0, tag.find('>') + 1));
}

bool may_choose_to_think(const GenerationRequest& request, const Tokenizer& tokenizer) {
  const std::optional<Token> close = token_of_tag(tokenizer, request.reply.syntax->thought.close);
  const auto end =
      std::span(request.prompt).last(std::min(request.prompt.size(), kTokensAfterClosedThought));
  return close && std::ranges::count(end, *close) == 0;
}

bool may_open_with(const Constraint& answer, std::string_view tag) {
  const auto compiled = compile(answer);
  const WorkMeter meter(kMatchingLimits);
  ByteMatcher matcher(compiled->grammar);
  const std::string text(tag);
  return matcher.push(text) || matcher.push(" " + text) || matcher.push("\n" + text);
}

/// The whole reply's constraint, and the tag with which it may open a thought, if it has marks.
std::pair<Constraint, std::string_view> after_any_thought(const GenerationRequest& request,
                                                          const Tokenizer& tokenizer) {
  using C = Constraint;
  const C& answer = *request.constraint;
  if (request.reply.syntax == nullptr) return {answer, {}};
  const ThoughtSyntax& tags = request.reply.syntax->thought;
  const std::string close(tags.close);
  const C rest =
      C::sequence({C::free_text({close}), C::literal(close), C::repeat(C::literal("\n"), 0, 2)});
  if (request.reply.starts_in_thought) return {C::sequence({rest, answer}), {}};
  const bool may_think = may_choose_to_think(request, tokenizer);
  if (!may_think && !may_open_with(answer, tags.open)) return {answer, {}};

  const C undecided = C::literal(std::string(kUndecidedMark));
  const C decided = C::literal(std::string(kThoughtMark));
  const C thought = C::sequence({may_think ? C::one_of({decided, undecided}) : decided,
                                 C::literal(std::string(tags.open)), rest});
  return {C::sequence({C::one_of({thought, undecided}), answer}), tags.open};
}

}  // namespace

ReplyConstraint::ReplyConstraint(const GenerationRequest& request, const Tokenizer& tokenizer,
                                 std::uint32_t vocabulary)
    : tokenizer_(tokenizer), vocabulary_(vocabulary) {
  const auto [constraint, opening_tag] = after_any_thought(request, tokenizer);
  text_ = std::make_unique<ConstrainedText>(constraint, tokenizer, request.end_ids);
  opening_tag_ = opening_tag;
  const WorkMeter meter(kMatchingLimits);
  if (!opening_tag_.empty()) {
    start_.emplace();
    text_->restart_with(std::string(kUndecidedMark));
  }
  look_ahead();
}

ReplyConstraint::~ReplyConstraint() = default;

bool ReplyConstraint::is_whole_reply(std::string_view text) const {
  if (opening_tag_.empty()) return text_->matches(text);
  const std::string_view words = without_leading_space(text);
  return text_->matches(words.starts_with(opening_tag_) ? std::string(kThoughtMark).append(words)
                                                        : std::string(kUndecidedMark).append(text));
}

Token ReplyConstraint::sample(Sampler& sampler, const LogitsView& logits) {
  const WorkMeter meter(kMatchingLimits);
  return sampler.sample(logits, *text_);
}

void ReplyConstraint::accept(Token token) {
  const WorkMeter meter(kMatchingLimits);
  if (!text_->accept(token)) {
    fail(ErrorCode::BadInput, "the constraint does not let the thought end at its thinking_budget");
  }
  const bool has_committed = commit_to_thought(token);
  forced_ =
      !has_committed && forced_token() == token ? forced_.subspan(1) : std::span<const Token>();
  if (forced_.empty()) look_ahead();
}

bool ReplyConstraint::commit_to_thought(Token token) {
  if (!start_) return false;
  *start_ += tokenizer_.bytes_of(token);
  start_ = std::string(without_leading_space(*start_));
  const bool has_opened = start_->starts_with(opening_tag_);
  if (has_opened) text_->restart_with(std::string(kThoughtMark) + *start_);
  if (has_opened || !opening_tag_.starts_with(*start_)) start_.reset();
  return has_opened;
}

void ReplyConstraint::look_ahead() {
  has_ended_ = text_->has_ended();
  forced_ = text_->forced_tokens();
  const auto beyond =
      std::ranges::find_if(forced_, [&](Token each) { return each >= vocabulary_; });
  forced_ = forced_.first(beyond - forced_.begin());
}

}  // namespace calrt
