#include "grammar/constrained_text.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

/// Of a longer forced text, the rest is found again after these bytes.
constexpr std::size_t kMostForcedBytes = 4096;
/// XGrammar's search for forced text is given up after this much work.
constexpr std::size_t kWorkForForcedSearch = std::size_t{1} << 16;
constexpr std::size_t kMostProbedBytes = 256;
constexpr std::size_t kBytesPerReplayedStep = 64;
/// Past this many steps, a forced token is taken to be open to what follows.
constexpr std::size_t kEffortForJoining = 256;

// A grammar that reads a text in one way has at most its own parts open at a byte, however long the
// text is. That much work is free, so only one whose readings pile up uses its reply's budget.
constexpr std::size_t kLeastFreeWorkPerByte = 256;
constexpr std::size_t kMostFreeWorkPerByte = std::size_t{1} << 15;
constexpr std::size_t kGrammarBytesPerFreeWork = 16;
/// A few steps cost more in any reply: those in which its history doubles in size.
constexpr std::size_t kDearStepsPerReply = 128;

/// A matcher that has taken `text`, or null if it does not.
std::unique_ptr<AnswerMatcher> matcher_after(std::string_view text,
                                             const CompiledConstraint& compiled,
                                             const ThoughtRules& thought) {
  const WorkMeter meter(kMatchingLimits);
  auto matcher = std::make_unique<AnswerMatcher>(compiled.grammar, thought);
  for (std::size_t at = 0; at < text.size(); at += kBytesPerReplayedStep) {
    const WorkMeter::Step metered;
    if (!matcher->push(text.substr(at, kBytesPerReplayedStep))) return nullptr;
  }
  return matcher;
}

}  // namespace

bool ConstrainedText::Utf8Place::advance(char byte) {
  const auto value = static_cast<std::uint8_t>(byte);
  if (missing > 0) {
    if (value < lowest || value > highest) return false;
    *this = {static_cast<std::uint8_t>(missing - 1), 0x80, 0xBF};
    return true;
  }
  if (value < 0x80) return true;
  // Unicode's table 3-7, which leaves out overlong forms and surrogates.
  missing = value < 0xE0 ? 1 : value < 0xF0 ? 2 : 3;
  lowest = value == 0xE0 ? 0xA0 : value == 0xF0 ? 0x90 : 0x80;
  highest = value == 0xED ? 0x9F : value == 0xF4 ? 0x8F : 0xBF;
  return value >= 0xC2 && value <= 0xF4;
}

ConstrainedText::ConstrainedText(const Constraint& constraint, Tokenizer tokenizer,
                                 std::vector<Token> end_ids, ThoughtRules thought)
    : compiled_(compile(constraint)),
      tokenizer_(std::move(tokenizer)),
      trie_(TokenTrie::of(tokenizer_)),
      end_ids_(std::move(end_ids)),
      thought_(thought),
      matcher_(matcher_after({}, *compiled_, thought)),
      free_work_per_byte_(std::min(
          kMostFreeWorkPerByte,
          kLeastFreeWorkPerByte + memory_of(*compiled_->grammar) / kGrammarBytesPerFreeWork)) {
  for (const Token token : trie_->special_tokens()) {
    const auto spells_it = [&](std::string_view literal) {
      return literal.find(trie_->bytes_of(token)) != std::string_view::npos;
    };
    if (std::ranges::any_of(compiled_->literals, spells_it)) spelled_.push_back(token);
    if (thought.tags != nullptr &&
        (spells_it(thought.tags->open) || spells_it(thought.tags->close))) {
      thought_tags_.push_back(token);
    }
  }
}

bool ConstrainedText::matches(std::string_view text) const {
  const auto matcher = matcher_after(text, *compiled_, thought_);
  return matcher && matcher->is_complete();
}

void ConstrainedText::go_back() {
  accepted_.resize(mark_.accepted_bytes);
  place_ = mark_.place;
  dear_steps_ = mark_.dear_steps;
  has_long_forced_text_ = mark_.has_long_forced_text;
  first_bytes_.fill(Answer::Unknown);
  follow_again();
}

void ConstrainedText::follow_again() {
  matcher_ = matcher_after(accepted_, *compiled_, thought_);
  if (!matcher_) fail(ErrorCode::Internal, "the constraint no longer allows the reply's start");
}

bool ConstrainedText::is_usable(Token token) const {
  return token < trie_->size() && !trie_->bytes_of(token).empty() &&
         (!trie_->is_special(token) || std::ranges::count(spelled_, token) > 0 ||
          (matcher_->is_before_answer() && std::ranges::count(thought_tags_, token) > 0)) &&
         std::ranges::count(end_ids_, token) == 0;
}

bool ConstrainedText::step(std::string_view bytes) {
  const WorkMeter::Step metered;
  const bool is_taken = matcher_->push(bytes);
  spend(metered.work(), bytes.size());
  return is_taken;
}

void ConstrainedText::spend(std::size_t work, std::size_t bytes) {
  if (work > bytes * free_work_per_byte_ && ++dear_steps_ > kDearStepsPerReply) give_up();
}

void ConstrainedText::give_up() const {
  fail(ErrorCode::LimitExceeded,
       "the constraint can read the reply's {} so far in too many ways; rewrite any pattern or "
       "rule in which two repetitions can take the same text",
       count_of(accepted_.size(), "byte"));
}

bool ConstrainedText::push(std::string_view bytes, Utf8Place& place) {
  WorkMeter::charge(0);
  Utf8Place after = place;
  if (!std::ranges::all_of(bytes, [&](char byte) { return after.advance(byte); })) return false;
  if (!step(bytes)) return false;
  place = after;
  return true;
}

bool ConstrainedText::may_start_with(char byte) {
  Answer& answer = first_bytes_[static_cast<std::uint8_t>(byte)];
  if (answer == Answer::Unknown) {
    Utf8Place place = place_;
    answer = push({&byte, 1}, place) ? Answer::Yes : Answer::No;
    if (answer == Answer::Yes) matcher_->pop();
  }
  return answer == Answer::Yes;
}

bool ConstrainedText::allows(Token token) {
  if (!is_usable(token)) {
    return std::ranges::count(end_ids_, token) > 0 && place_.missing == 0 &&
           matcher_->is_complete();
  }
  const std::string_view bytes = trie_->bytes_of(token);
  if (first_bytes_[static_cast<std::uint8_t>(bytes.front())] == Answer::No) return false;
  Utf8Place place = place_;
  if (!push(bytes, place)) {
    may_start_with(bytes.front());
    return false;
  }
  matcher_->pop();
  return true;
}

template <typename Visit>
bool ConstrainedText::walk(std::uint32_t node, Utf8Place place, std::size_t& effort, Visit visit) {
  for (std::uint32_t child = trie_->first_child(node); child < trie_->first_child(node + 1);
       ++child) {
    const char byte = trie_->byte_of(child);
    Utf8Place after = place;
    if (!push({&byte, 1}, after)) continue;
    bool goes_on = effort > 0;
    if (goes_on) --effort;
    for (const Token token : trie_->tokens_at(child)) {
      goes_on = goes_on && (!is_usable(token) || visit(token));
    }
    goes_on = goes_on && walk(child, after, effort, visit);
    matcher_->pop();
    if (!goes_on) return false;
  }
  return true;
}

bool ConstrainedText::list_allowed(std::size_t effort, std::vector<Token>& tokens) {
  tokens.clear();
  const auto keep = [&](Token token) {
    tokens.push_back(token);
    return true;
  };
  if (!walk(TokenTrie::kRoot, place_, effort, keep)) return false;
  for (const std::vector<Token>* others : {&spelled_, &thought_tags_, &end_ids_}) {
    for (const Token token : *others) {
      if (allows(token)) tokens.push_back(token);
    }
  }
  std::ranges::sort(tokens);
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  return true;
}

bool ConstrainedText::accept(Token token) {
  if (!is_usable(token) || !step(trie_->bytes_of(token))) return false;
  accepted_ += trie_->bytes_of(token);
  for (const char byte : trie_->bytes_of(token)) {
    if (!place_.advance(byte)) place_ = {};
  }
  first_bytes_.fill(Answer::Unknown);
  return true;
}

std::string ConstrainedText::forced_bytes() {
  if (has_long_forced_text_) return probe_forced_bytes();
  try {
    const WorkMeter::Step metered(kWorkForForcedSearch);
    return matcher_->forced_bytes();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::LimitExceeded) throw;
  }
  // The search can only be stopped by throwing, which spoils the matcher.
  has_long_forced_text_ = true;
  follow_again();
  return probe_forced_bytes();
}

std::string ConstrainedText::probe_forced_bytes() {
  const auto only_next_byte = [&]() -> std::optional<char> {
    std::optional<char> found;
    for (int value = 0; value <= std::numeric_limits<std::uint8_t>::max(); ++value) {
      const auto byte = static_cast<char>(value);
      if (!step({&byte, 1})) continue;
      matcher_->pop();
      if (found) return {};
      found = byte;
    }
    return found;
  };
  std::string text;
  while (text.size() < kMostProbedBytes && !matcher_->is_complete()) {
    const std::optional<char> byte = only_next_byte();
    if (!byte || !step({&*byte, 1})) break;
    text += *byte;
  }
  matcher_->pop(text.size());
  return text;
}

std::span<const Token> ConstrainedText::forced_tokens() {
  forced_.clear();
  if (place_.missing > 0) return {};
  std::string text = forced_bytes();
  text.resize(std::min(text.size(), kMostForcedBytes));
  text.resize(std::min(text.size(), find_invalid_utf8(text)));
  if (text.empty()) return {};
  encode_forced(text);

  // The model would write `": "` and a `$` as `":` and ` "$`, so the ` "` is left to it.
  Utf8Place place = place_;
  if (!push(text, place)) return {};
  std::size_t kept = 0;
  for (std::string_view rest = text; kept < forced_.size(); ++kept) {
    const std::uint32_t node = trie_->find(rest);
    std::size_t effort = kEffortForJoining;
    if (node != TokenTrie::kRoot && !walk(node, place, effort, [](Token) { return false; })) break;
    rest.remove_prefix(trie_->bytes_of(forced_[kept]).size());
  }
  matcher_->pop();
  return std::span(forced_).first(kept);
}

// Leaves in `forced_` tokens that spell a start of `text`.
void ConstrainedText::encode_forced(std::string_view text) {
  const EncodeOptions options{.add_special_tokens = false, .parse_special = !spelled_.empty()};
  forced_ = tokenizer_.encode(text, options);
  if (!forced_.empty() && !text.starts_with(trie_->bytes_of(forced_.front()))) {
    // A tokenizer may put a space before a text, but not after a line end.
    forced_ = tokenizer_.encode("\n" + std::string(text), options);
    const auto line_end = std::ranges::find_if(
        forced_, [&](Token token) { return trie_->bytes_of(token).ends_with('\n'); });
    forced_.erase(forced_.begin(), line_end == forced_.end() ? line_end : line_end + 1);
  }
  std::size_t good = 0;
  for (; good < forced_.size(); ++good) {
    if (!is_usable(forced_[good]) || !text.starts_with(trie_->bytes_of(forced_[good]))) break;
    text.remove_prefix(trie_->bytes_of(forced_[good]).size());
  }
  forced_.resize(good);
}

bool ConstrainedText::has_ended() {
  if (place_.missing > 0 || !matcher_->is_complete()) return false;
  for (int byte = 0; byte <= std::numeric_limits<std::uint8_t>::max(); ++byte) {
    if (may_start_with(static_cast<char>(byte))) return false;
  }
  return true;
}

}  // namespace calrt
