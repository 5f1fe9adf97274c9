#include "grammar/token_trie.h"

#include <algorithm>
#include <mutex>

#include "text/tokenizer/parts.h"

namespace calrt {

std::shared_ptr<const TokenTrie> TokenTrie::of(const Tokenizer& tokenizer) {
  const Tokenizer::Parts& parts = *tokenizer.parts_;
  const std::lock_guard lock(parts.trie_mutex);
  if (!parts.trie) parts.trie = std::make_shared<const TokenTrie>(tokenizer);
  return parts.trie;
}

TokenTrie::TokenTrie(const Tokenizer& tokenizer) : starts_{0} {
  std::vector<Token> sorted;
  for (Token token = 0; token < tokenizer.size(); ++token) {
    bytes_ += tokenizer.bytes_of(token);
    starts_.push_back(static_cast<std::uint32_t>(bytes_.size()));
    is_special_.push_back(tokenizer.is_special(token));
    if (!bytes_of(token).empty()) (is_special(token) ? special_tokens_ : sorted).push_back(token);
  }
  std::ranges::sort(sorted, {}, [&](Token token) { return bytes_of(token); });

  // The tokens below each node are a stretch of the sorted list.
  struct Stretch {
    std::uint32_t begin, end, depth;
  };
  std::vector<Stretch> stretches{{0, static_cast<std::uint32_t>(sorted.size()), 0}};
  node_bytes_ += '\0';
  for (std::size_t node = 0;; ++node) {
    nodes_.push_back(
        {static_cast<std::uint32_t>(stretches.size()), static_cast<std::uint32_t>(tokens_.size())});
    if (node == stretches.size()) break;
    auto [at, end, depth] = stretches[node];
    for (; at < end && bytes_of(sorted[at]).size() == depth; ++at) tokens_.push_back(sorted[at]);
    while (at < end) {
      const std::uint32_t begin = at;
      const char byte = bytes_of(sorted[at])[depth];
      while (at < end && bytes_of(sorted[at])[depth] == byte) ++at;
      stretches.push_back({begin, at, depth + 1});
      node_bytes_ += byte;
    }
  }
}

std::uint32_t TokenTrie::find(std::string_view bytes) const {
  std::uint32_t node = kRoot;
  for (const char byte : bytes) {
    const std::size_t child = std::string_view(node_bytes_)
                                  .substr(0, first_child(node + 1))
                                  .find(byte, first_child(node));
    if (child == std::string_view::npos) return kRoot;
    node = static_cast<std::uint32_t>(child);
  }
  return node;
}

}  // namespace calrt
