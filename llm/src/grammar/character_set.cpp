#include "grammar/character_set.h"

#include <algorithm>
#include <cstdint>

#include <fmt/format.h>

#include "grammar/byte_grammar.h"

namespace calrt {

void CharacterSet::add(const CharacterSet& other) {
  ranges_.insert(ranges_.end(), other.ranges_.begin(), other.ranges_.end());
}

CharacterSet CharacterSet::complement() const {
  std::vector<Range> sorted = ranges_;
  std::ranges::sort(sorted);
  CharacterSet others;
  char32_t next = 0;
  for (const auto& [first, last] : sorted) {
    if (first > next) others.ranges_.emplace_back(next, first - 1);
    next = std::max<char32_t>(next, last + 1);
  }
  if (next <= kLastCodePoint) others.ranges_.emplace_back(next, kLastCodePoint);
  return others;
}

std::optional<char32_t> CharacterSet::single() const {
  if (ranges_.size() != 1 || ranges_[0].first != ranges_[0].second) return std::nullopt;
  return ranges_[0].first;
}

bool CharacterSet::contains(char32_t code_point) const {
  return std::ranges::any_of(ranges_, [&](const Range& range) {
    return range.first <= code_point && code_point <= range.second;
  });
}

std::string CharacterSet::ebnf(StringSpelling spelling) const {
  const auto spelled = [](char32_t each) { return fmt::format("\\U{:08x}", std::uint32_t{each}); };
  CharacterSet left_out = complement();
  std::string escapes;
  if (spelling == StringSpelling::Unmarked) left_out.add(of(kTagMark));
  if (spelling == StringSpelling::Escaped) {
    left_out.add({{0, 0x1F}, {'"', '"'}, {'\\', '\\'}});
    for (const auto& [meant, letter] : std::initializer_list<Range>{{'"', '"'},
                                                                    {'\\', '\\'},
                                                                    {'\b', 'b'},
                                                                    {'\f', 'f'},
                                                                    {'\n', 'n'},
                                                                    {'\r', 'r'},
                                                                    {'\t', 't'}}) {
      if (contains(meant)) escapes += spelled(letter);
    }
  }
  const CharacterSet plain = left_out.complement();
  std::string members;
  for (const auto& [first, last] : plain.ranges_) members += spelled(first) + '-' + spelled(last);
  const std::string bare = plain.single() > 0U ? '"' + spelled(*plain.single()) + '"'
                           : members.empty()   ? R"([^\x00-\U0010ffff])"
                                               : '[' + members + ']';
  return escapes.empty() ? bare : fmt::format(R"(({} | "\\" [{}]))", bare, escapes);
}

}  // namespace calrt
