#include "grammar/constrained_text.h"

#include <algorithm>
#include <limits>

#include "text/utf8.h"

namespace calrt {
namespace {

/// Of a longer forced text, the rest is found again after these bytes.
constexpr std::size_t kMostForcedBytes = 4096;
/// Past this many steps, a forced token is taken to be open to what follows.
constexpr std::size_t kEffortForJoining = 256;

ByteMatcher start_matching(const CompiledConstraint& compiled) {
  const WorkMeter meter(kMatchingLimits);
  return ByteMatcher(compiled.grammar);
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
                                 std::vector<Token> end_ids)
    : compiled_(compile(constraint)),
      tokenizer_(std::move(tokenizer)),
      trie_(TokenTrie::of(tokenizer_)),
      end_ids_(std::move(end_ids)),
      matcher_(start_matching(*compiled_)) {
  for (const Token token : trie_->special_tokens()) {
    const auto spells_it = [&](const std::string& literal) {
      return literal.find(trie_->bytes_of(token)) != std::string::npos;
    };
    if (std::ranges::any_of(compiled_->literals, spells_it)) spelled_.push_back(token);
  }
}

bool ConstrainedText::is_usable(Token token) const {
  return token < trie_->size() && !trie_->bytes_of(token).empty() &&
         (!trie_->is_special(token) || std::ranges::count(spelled_, token) > 0) &&
         std::ranges::count(end_ids_, token) == 0;
}

bool ConstrainedText::push(std::string_view bytes, Utf8Place& place) {
  WorkMeter::charge(0);
  Utf8Place after = place;
  if (!std::ranges::all_of(bytes, [&](char byte) { return after.advance(byte); })) return false;
  if (!matcher_.push(bytes)) return false;
  place = after;
  return true;
}

bool ConstrainedText::may_start_with(char byte) {
  Answer& answer = first_bytes_[static_cast<std::uint8_t>(byte)];
  if (answer == Answer::Unknown) {
    Utf8Place place = place_;
    answer = push({&byte, 1}, place) ? Answer::Yes : Answer::No;
    if (answer == Answer::Yes) matcher_.pop();
  }
  return answer == Answer::Yes;
}

bool ConstrainedText::allows(Token token) {
  if (!is_usable(token)) {
    return std::ranges::count(end_ids_, token) > 0 && place_.missing == 0 && matcher_.is_complete();
  }
  const std::string_view bytes = trie_->bytes_of(token);
  if (first_bytes_[static_cast<std::uint8_t>(bytes.front())] == Answer::No) return false;
  Utf8Place place = place_;
  if (!push(bytes, place)) {
    may_start_with(bytes.front());
    return false;
  }
  matcher_.pop();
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
    matcher_.pop();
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
  for (const std::vector<Token>* others : {&spelled_, &end_ids_}) {
    for (const Token token : *others) {
      if (allows(token)) tokens.push_back(token);
    }
  }
  std::ranges::sort(tokens);
  tokens.erase(std::unique(tokens.begin(), tokens.end()), tokens.end());
  return true;
}

bool ConstrainedText::accept(Token token) {
  if (!is_usable(token) || !matcher_.push(trie_->bytes_of(token))) return false;
  for (const char byte : trie_->bytes_of(token)) {
    if (!place_.advance(byte)) place_ = {};
  }
  first_bytes_.fill(Answer::Unknown);
  return true;
}

std::span<const Token> ConstrainedText::forced_tokens() {
  forced_.clear();
  if (place_.missing > 0) return {};
  std::string text = matcher_.forced_bytes();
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
  matcher_.pop();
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
  if (place_.missing > 0 || !matcher_.is_complete()) return false;
  for (int byte = 0; byte <= std::numeric_limits<std::uint8_t>::max(); ++byte) {
    if (may_start_with(static_cast<char>(byte))) return false;
  }
  return true;
}

}  // namespace calrt
