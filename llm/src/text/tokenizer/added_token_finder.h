#pragma once

#include <bitset>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "calrt/llm/marked_text.h"
#include "text/tokenizer/vocabulary.h"

namespace calrt {

/// The ranges that overlap `part` of a text, cut to it and counted from its start.
std::vector<TextRange> ranges_within(std::span<const TextRange> ranges, TextRange part);

/// Finds added tokens in a text: the leftmost, and of those the longest.
class AddedTokenFinder {
 public:
  struct Match {
    TextRange range;  ///< With the white space that the token swallows.
    Token id;
  };

  explicit AddedTokenFinder(std::vector<AddedToken> tokens);

  /// The first match from `from` on. A special token that overlaps a range of `plain` is none.
  std::optional<Match> find(std::string_view text, std::size_t from,
                            std::span<const TextRange> plain) const;

 private:
  std::size_t next_candidate(std::string_view text, std::size_t from) const;
  const AddedToken* longest_prefix(std::string_view text) const;

  std::vector<AddedToken> tokens_;       ///< Sorted by text.
  std::bitset<256 * 256> starts_token_;  ///< By a text's first two bytes.
};

}  // namespace calrt
