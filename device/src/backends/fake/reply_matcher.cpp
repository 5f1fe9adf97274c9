#include "backends/fake/reply_matcher.h"

#include <algorithm>

#include "support/fail.h"

namespace calrt {

ReplyMatcher::ReplyMatcher(std::span<const FakeReply> script, std::span<const Token> follow)
    : nodes_(1) {
  for (const FakeReply& entry : script) add(entry.after, entry.reply);
  std::map<Token, Token> successors;
  for (std::size_t i = 1; i < follow.size(); ++i) {
    const Token known = successors.emplace(follow[i - 1], follow[i]).first->second;
    if (known != follow[i]) {
      fail(ErrorCode::InvalidArgument,
           "the fake device's follow has both {} and {} after {}; use a script for replies that "
           "repeat a token",
           known, follow[i], follow[i - 1]);
    }
    add(follow.subspan(i - 1, 1), follow.subspan(i, 1));
  }
  link_suffixes();
}

void ReplyMatcher::add(std::span<const Token> after, std::span<const Token> reply) {
  State state = kStart;
  for (const Token token : after) state = extend(state, token);
  for (const Token token : reply) {
    Node& node = nodes_[state];
    if (!node.reply || after.size() > node.after_size) {
      node.reply = token;
      node.after_size = after.size();
    }
    highest_reply_ = std::max(highest_reply_, token);
    state = extend(state, token);
  }
}

ReplyMatcher::State ReplyMatcher::extend(State state, Token token) {
  const auto fresh = static_cast<State>(nodes_.size());
  const State next = nodes_[state].next.emplace(token, fresh).first->second;
  if (next == fresh) nodes_.emplace_back();
  return next;
}

void ReplyMatcher::link_suffixes() {
  std::vector<State> by_length{kStart};
  for (std::size_t i = 0; i < by_length.size(); ++i) {
    const State parent = by_length[i];
    for (const auto& [token, state] : nodes_[parent].next) {
      Node& node = nodes_[state];
      if (parent != kStart) node.fallback = step(nodes_[parent].fallback, token);
      if (!node.reply) node.reply = nodes_[node.fallback].reply;
      by_length.push_back(state);
    }
  }
}

ReplyMatcher::State ReplyMatcher::step(State state, Token token) const {
  for (;; state = nodes_[state].fallback) {
    const auto found = nodes_[state].next.find(token);
    if (found != nodes_[state].next.end()) return found->second;
    if (state == kStart) return kStart;
  }
}

}  // namespace calrt
