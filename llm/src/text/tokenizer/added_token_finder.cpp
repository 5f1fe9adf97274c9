#include "text/tokenizer/added_token_finder.h"

#include <algorithm>
#include <tuple>

#include "text/tokenizer/characters.h"

namespace calrt {
namespace {

std::span<const TextRange> ranges_ending_after(std::span<const TextRange> ranges, std::size_t at) {
  return {std::partition_point(ranges.begin(), ranges.end(),
                               [at](const TextRange& range) { return range.end <= at; }),
          ranges.end()};
}

bool touches_word(std::string_view text, TextRange range) {
  return (range.begin > 0 && is_word_character(code_point_before(&text[range.begin]).value)) ||
         (range.end < text.size() && is_word_character(code_point_at(&text[range.end]).value));
}

TextRange with_stripped_space(const AddedToken& token, std::string_view text, TextRange range,
                              std::size_t from) {
  while (token.strips_left && range.begin > from) {
    const CodePoint before = code_point_before(&text[range.begin]);
    if (classify_character(before.value) != CharacterClass::Space) break;
    range.begin -= before.length;
  }
  while (token.strips_right && range.end < text.size()) {
    const CodePoint after = code_point_at(&text[range.end]);
    if (classify_character(after.value) != CharacterClass::Space) break;
    range.end += after.length;
  }
  return range;
}

}  // namespace

std::vector<TextRange> ranges_within(std::span<const TextRange> ranges, TextRange part) {
  std::vector<TextRange> within;
  for (const TextRange& range : ranges_ending_after(ranges, part.begin)) {
    if (range.begin >= part.end) break;
    within.push_back({std::max(range.begin, part.begin) - part.begin,
                      std::min(range.end, part.end) - part.begin});
  }
  return within;
}

AddedTokenFinder::AddedTokenFinder(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.text.empty(); });
  // Of two with one text, longest_prefix() takes the last: a special one, so that it is guarded.
  std::sort(tokens_.begin(), tokens_.end(), [](const AddedToken& a, const AddedToken& b) {
    return std::tie(a.text, a.special, a.id) < std::tie(b.text, b.special, b.id);
  });
  for (const AddedToken& token : tokens_) {
    const std::string& text = token.text;
    for (int any = 0; any < (text.size() == 1 ? 256 : 1); ++any) {
      starts_token_.set(byte_pair(text[0], text.size() == 1 ? static_cast<char>(any) : text[1]));
    }
  }
}

std::size_t AddedTokenFinder::next_candidate(std::string_view text, std::size_t from) const {
  // In most files every added token starts so, and memchr is faster than the loop.
  if (tokens_.front().text[0] == '<' && tokens_.back().text[0] == '<') return text.find('<', from);
  while (from + 1 < text.size() && !starts_token_[byte_pair(text[from], text[from + 1])]) ++from;
  return from;
}

const AddedToken* AddedTokenFinder::longest_prefix(std::string_view text) const {
  // The last token not above the text is its longest prefix, or else shows how long that can be.
  for (auto end = tokens_.end(); !text.empty();) {
    end = std::partition_point(tokens_.begin(), end,
                               [text](const AddedToken& token) { return token.text <= text; });
    if (end == tokens_.begin()) break;
    const AddedToken& token = *(end - 1);
    if (text.starts_with(token.text)) return &token;
    const auto differs =
        std::mismatch(text.begin(), text.end(), token.text.begin(), token.text.end()).first;
    text = text.substr(0, differs - text.begin());
  }
  return nullptr;
}

std::optional<AddedTokenFinder::Match> AddedTokenFinder::find(
    std::string_view text, std::size_t from, std::span<const TextRange> plain) const {
  if (tokens_.empty()) return std::nullopt;
  for (std::size_t at = from; (at = next_candidate(text, at)) < text.size();) {
    const AddedToken* token = longest_prefix(text.substr(at));
    if (token != nullptr && token->special) {
      plain = ranges_ending_after(plain, at);
      if (!plain.empty() && plain[0].begin <= at) {
        // Skips no further than the range's end, where a marker of the template may start.
        at = std::min(at + token->text.size(), plain[0].end);
        continue;
      }
      if (!plain.empty()) token = longest_prefix(text.substr(at, plain[0].begin - at));
    }
    if (token == nullptr) {
      ++at;
      continue;
    }
    const TextRange range{at, at + token->text.size()};
    if (!token->single_word || !touches_word(text, range)) {
      return Match{with_stripped_space(*token, text, range, from), token->id};
    }
    at = range.end;
  }
  return std::nullopt;
}

}  // namespace calrt
