#include "text/tokenizer/merge_table.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <map>
#include <queue>

#include "json/json.h"
#include "text/tokenizer/bounds.h"

namespace calrt {
namespace {

constexpr int kRankBits = 23;
constexpr std::uint32_t kNoRank = (1U << kRankBits) - 1;
constexpr std::uint64_t kFreeMergeSlot = ~std::uint64_t{0};  // Its rank reads as kNoRank.
static_assert(kMaxJsonValues < kNoRank && kMaxTokenIds <= 1U << 20);

// Up to here, searching all pairs after each merge is faster than keeping them in order.
constexpr std::size_t kFewSymbols = 128;

std::uint64_t pack_pair(Token left, Token right) {
  return std::uint64_t{left} * kMaxTokenIds + right;
}

// Positions by rank, then from the left. Those of one rank mostly arrive in order and need no heap,
// so a long run of one character takes linear time.
class MergeQueue {
 public:
  bool empty() const { return ranks_.empty(); }

  void push(std::uint32_t rank, std::uint32_t position) {
    if (rank == kNoRank) return;
    Positions& positions = ranks_[rank];
    if (positions.in_order.empty() || positions.in_order.back() <= position) {
      positions.in_order.push_back(position);
    } else {
      positions.late.push(position);
    }
  }

  std::pair<std::uint32_t, std::uint32_t> pop() {
    const std::uint32_t rank = ranks_.begin()->first;
    auto& [in_order, taken, late] = ranks_.begin()->second;
    // A late position is below the last one in order, so that list is the last to run out.
    std::uint32_t position = in_order[taken];
    if (!late.empty() && late.top() < position) {
      position = late.top();
      late.pop();
    } else if (++taken == in_order.size()) {
      ranks_.erase(ranks_.begin());
    }
    return {rank, position};
  }

 private:
  struct Positions {
    std::vector<std::uint32_t> in_order;
    std::size_t taken = 0;
    std::priority_queue<std::uint32_t, std::vector<std::uint32_t>, std::greater<>> late;
  };

  std::map<std::uint32_t, Positions> ranks_;
};

}  // namespace

MergeTable::MergeTable(std::span<const MergeRule> rules)
    : slots_(std::bit_ceil(rules.size() * 5 / 2 + 2), kFreeMergeSlot),
      hash_shift_(64 - std::countr_zero(slots_.size())) {
  results_.reserve(rules.size());
  for (const MergeRule& rule : rules) {
    const std::uint64_t pair = pack_pair(rule.left, rule.right);
    slots_[slot_of(pair)] = pair << kRankBits | results_.size();
    results_.push_back(rule.result);
  }
}

inline std::size_t MergeTable::home_of(std::uint64_t pair) const {
  return (pair * 0x9E37'79B9'7F4A'7C15) >> hash_shift_;
}

std::size_t MergeTable::slot_of(std::uint64_t pair) const {
  std::size_t i = home_of(pair);
  while (slots_[i] != kFreeMergeSlot && slots_[i] >> kRankBits != pair) {
    i = (i + 1) & (slots_.size() - 1);
  }
  return i;
}

inline std::uint32_t MergeTable::rank_of(Token left, Token right) const {
  // Whether a pair has a rule cannot be predicted, so the first two slots are read without a
  // branch: the XOR leaves a bare rank only where the pair matches.
  const std::uint64_t pair = pack_pair(left, right);
  const std::size_t home = home_of(pair);
  const std::uint64_t first = slots_[home];
  const std::uint64_t second = slots_[(home + 1) & (slots_.size() - 1)];
  const std::uint64_t found = std::min(first ^ pair << kRankBits, second ^ pair << kRankBits);
  const std::uint64_t rank = std::min<std::uint64_t>(found, kNoRank);
  const bool is_settled = ((first | second | (rank - kNoRank)) >> 63) != 0;  // Free, or found.
  return static_cast<std::uint32_t>(is_settled ? rank : slots_[slot_of(pair)] & kNoRank);
}

std::size_t MergeTable::merge(std::span<Token> symbols) const {
  if (symbols.size() < 2) return symbols.size();
  return symbols.size() <= kFewSymbols ? merge_few(symbols) : merge_many(symbols);
}

[[gnu::flatten]] std::size_t MergeTable::merge_few(std::span<Token> symbols) const {
  // A key holds the rank of the pair that starts at a position above the position itself, so the
  // least key says both what to merge and where.
  constexpr std::uint32_t kNoPair = kNoRank << 8;
  std::array<std::uint32_t, kFewSymbols> keys;
  std::array<std::uint8_t, kFewSymbols + 1> previous;
  std::array<std::uint8_t, kFewSymbols> next;
  const auto size = static_cast<std::uint32_t>(symbols.size());
  const auto link = [&](std::uint32_t left, std::uint32_t right) {
    next[left] = static_cast<std::uint8_t>(right);
    previous[right] = static_cast<std::uint8_t>(left);
    keys[left] = right == size ? kNoPair : rank_of(symbols[left], symbols[right]) << 8 | left;
  };
  for (std::uint32_t i = 0; i < size; ++i) link(i, i + 1);

  while (true) {
    std::uint32_t least = kNoPair;
    for (std::uint32_t i = 0; i < size; ++i) least = std::min(least, keys[i]);
    if (least == kNoPair) break;
    const std::uint32_t at = least & 0xFF;
    symbols[at] = results_[least >> 8];
    keys[next[at]] = kNoPair;
    link(at, next[next[at]]);
    if (at != 0) link(previous[at], at);
  }

  std::size_t count = 0;
  for (std::uint32_t i = 0; i != size; i = next[i]) symbols[count++] = symbols[i];
  return count;
}

std::size_t MergeTable::merge_many(std::span<Token> symbols) const {
  struct Link {
    std::uint32_t previous;
    std::uint32_t next;
    std::uint32_t rank;  // Of the pair that starts here. A queued rank that differs is stale.
  };
  const auto size = static_cast<std::uint32_t>(symbols.size());
  std::vector<Link> links(symbols.size() + 1);
  MergeQueue queue;
  const auto link = [&](std::uint32_t left, std::uint32_t right) {
    links[left].next = right;
    links[right].previous = left;
    links[left].rank = right == size ? kNoRank : rank_of(symbols[left], symbols[right]);
    queue.push(links[left].rank, left);
  };
  for (std::uint32_t i = 0; i < size; ++i) link(i, i + 1);

  while (!queue.empty()) {
    const auto [rank, at] = queue.pop();
    if (links[at].rank != rank) continue;
    symbols[at] = results_[rank];
    Link& absorbed = links[links[at].next];
    absorbed.rank = kNoRank;
    if (at != 0) link(links[at].previous, at);
    link(at, absorbed.next);
  }

  std::size_t count = 0;
  for (std::uint32_t i = 0; i != size; i = links[i].next) symbols[count++] = symbols[i];
  return count;
}

}  // namespace calrt
