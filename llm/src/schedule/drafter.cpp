#include "schedule/drafter.h"

#include <algorithm>
#include <array>

namespace calrt {
namespace {

/// Longest first. One token alone predicts too little to be worth a prefill job.
constexpr std::array<std::size_t, 3> kNgramLengths = {5, 3, 2};
constexpr std::uint32_t kFailuresBeforePause = 3;
constexpr std::uint32_t kLongestPauseLog2 = 5;

std::uint64_t hash_ngram(std::span<const Token> tokens) {
  std::uint64_t hash = tokens.size();
  for (const Token token : tokens) hash = (hash * 0x9E3779B97F4A7C15U) ^ (hash >> 29) ^ token;
  return hash;
}

}  // namespace

void Drafter::draft(std::span<const Token> history, std::size_t limit, std::vector<Token>& out) {
  if (pause_ > 0) {
    --pause_;
    return;
  }
  for (; indexed_ < history.size(); ++indexed_) {
    for (const std::size_t length : kNgramLengths) {
      if (length > indexed_) continue;
      followers_[hash_ngram(history.subspan(indexed_ - length, length))] = indexed_;
    }
  }
  for (const std::size_t length : kNgramLengths) {
    if (length > history.size()) continue;
    const auto found = followers_.find(hash_ngram(history.last(length)));
    if (found == followers_.end()) continue;
    // A match near the end means that the text repeats, so the draft goes round.
    const auto sequel = history.subspan(found->second);
    for (std::size_t index = 0; index < limit; ++index)
      out.push_back(sequel[index % sequel.size()]);
    return;
  }
}

void Drafter::report(std::size_t accepted) {
  failures_in_a_row_ = accepted > 0 ? 0 : failures_in_a_row_ + 1;
  if (failures_in_a_row_ < kFailuresBeforePause) return;
  pause_ = 1U << std::min(failures_in_a_row_ - kFailuresBeforePause + 1, kLongestPauseLog2);
}

}  // namespace calrt
