#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "calrt/device/fake.h"

namespace calrt {

/// Finds the scripted token for a history, one token at a time: an Aho-Corasick automaton over each
/// entry's `after` and `reply`. A state stands for all that matters of a history.
class ReplyMatcher {
 public:
  using State = std::uint32_t;
  static constexpr State kStart = 0;

  /// InvalidArgument if `follow` gives one token two successors.
  ReplyMatcher(std::span<const FakeReply> script, std::span<const Token> follow);

  State step(State state, Token token) const;
  std::optional<Token> reply(State state) const { return nodes_[state].reply; }

  /// The highest token that reply() can give, or 0.
  Token highest_reply() const { return highest_reply_; }

 private:
  struct Node {
    std::map<Token, State> next;
    State fallback = kStart;  ///< The longest proper suffix that is a state too.
    std::optional<Token> reply;
    std::size_t after_size = 0;  ///< Of the entry that gave `reply`.
  };

  void add(std::span<const Token> after, std::span<const Token> reply);
  State extend(State state, Token token);
  void link_suffixes();

  std::vector<Node> nodes_;
  Token highest_reply_ = 0;
};

}  // namespace calrt
