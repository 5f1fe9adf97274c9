#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/tokenizer.h"

namespace calrt {

/// A vocabulary's bytes, and its ordinary tokens as a tree, so that a byte which a grammar refuses
/// rules out every token that goes on from it.
class TokenTrie {
 public:
  static constexpr std::uint32_t kRoot = 0;

  /// Built on first use, and kept with the tokenizer.
  static std::shared_ptr<const TokenTrie> of(const Tokenizer& tokenizer);
  explicit TokenTrie(const Tokenizer& tokenizer);

  std::uint32_t size() const { return static_cast<std::uint32_t>(is_special_.size()); }
  std::string_view bytes_of(Token token) const {
    return std::string_view(bytes_).substr(starts_[token], starts_[token + 1] - starts_[token]);
  }
  bool is_special(Token token) const { return is_special_[token]; }
  std::span<const Token> special_tokens() const { return special_tokens_; }

  /// A node's children are the nodes from first_child(node) up to first_child(node + 1).
  std::uint32_t first_child(std::uint32_t node) const { return nodes_[node].first_child; }
  char byte_of(std::uint32_t node) const { return node_bytes_[node]; }
  /// Those that end at a node.
  std::span<const Token> tokens_at(std::uint32_t node) const {
    return std::span(tokens_).subspan(nodes_[node].first_token,
                                      nodes_[node + 1].first_token - nodes_[node].first_token);
  }
  /// The node that `bytes` lead to, or kRoot if no token starts with them.
  std::uint32_t find(std::string_view bytes) const;

 private:
  struct Node {
    std::uint32_t first_child = 0;
    std::uint32_t first_token = 0;
  };

  std::string bytes_;
  std::vector<std::uint32_t> starts_;
  std::vector<bool> is_special_;
  std::vector<Token> special_tokens_;
  std::vector<Node> nodes_;  ///< Level by level, and one more to end the last.
  std::string node_bytes_;
  std::vector<Token> tokens_;
};

}  // namespace calrt
