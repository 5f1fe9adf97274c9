#include "text/chat/history_fit.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "calrt/error.h"
#include "text/chat/system_turn.h"

namespace calrt {
namespace {

/// Few conversations that fit have more, so most are rendered once.
constexpr std::size_t kFirstReachPerToken = 8;
/// What a template adds, roughly, so that an empty message has a size too.
constexpr std::size_t kMessageFrameBytes = 16;

std::size_t size_of(const ChatMessage& message) {
  std::size_t bytes =
      kMessageFrameBytes + message.content.size() + message.reasoning_content.size();
  for (const ToolCall& call : message.tool_calls) {
    bytes += kMessageFrameBytes + call.name.size() + call.arguments.size();
  }
  return bytes;
}

/// A message from which on the conversation can be kept.
struct HistoryCut {
  std::size_t message = 0;
  std::size_t offset = 0;  ///< The bytes before it, which later messages do not change.
};

/// The ways to shorten a conversation, from the one that keeps most to the one that keeps least.
struct HistoryCuts {
  std::vector<std::size_t> always_kept;
  std::vector<HistoryCut> cuts;
  std::size_t end_offset = 0;

  /// Cuts at `first`, and at each later message that `can_start`.
  template <typename Predicate>
  void find(std::span<const ChatMessage> messages, std::size_t first, Predicate can_start) {
    for (std::size_t index = first; index < messages.size(); ++index) {
      if (index == first || can_start(index)) cuts.push_back({index, end_offset});
      end_offset += size_of(messages[index]);
    }
    if (cuts.empty()) cuts.push_back({first});
  }

  std::size_t last() const { return cuts.size() - 1; }

  std::size_t first_from(std::size_t offset) const {
    const auto cut = std::ranges::lower_bound(cuts, offset, {}, &HistoryCut::offset);
    return std::min(static_cast<std::size_t>(cut - cuts.begin()), last());
  }
};

HistoryCuts cuts_between_turns(std::span<const ChatMessage> messages) {
  HistoryCuts turns;
  std::size_t first = 0;
  while (first < messages.size() && is_system(messages[first]))
    turns.always_kept.push_back(first++);

  // What a user says between a call and its results starts no turn.
  std::vector<bool> starts_turn(messages.size());
  bool results_follow = false;
  for (std::size_t index = messages.size(); index-- > first;) {
    const std::string& role = messages[index].role;
    if (role == "tool" || role == "assistant") results_follow = role == "tool";
    starts_turn[index] = role == "user" && !results_follow;
    // An instruction goes with the question that it comes before.
    if (is_system(messages[index]) && index + 1 < messages.size() && starts_turn[index + 1]) {
      starts_turn[index] = true;
      starts_turn[index + 1] = false;
    }
  }
  turns.find(messages, first, [&](std::size_t index) -> bool { return starts_turn[index]; });
  return turns;
}

/// An agent's one turn can outgrow the context. Its question stays, and its oldest calls go.
HistoryCuts cuts_inside_last_turn(std::span<const ChatMessage> messages, const HistoryCuts& turns) {
  HistoryCuts calls{.always_kept = turns.always_kept};
  std::size_t first = turns.cuts.back().message;
  while (first < messages.size() && messages[first].role != "assistant") {
    calls.always_kept.push_back(first++);
  }
  calls.find(messages, first, [&](std::size_t index) {
    return messages[index].role == "assistant" && messages[index - 1].role == "tool";
  });
  return calls;
}

class HistoryFitter {
 public:
  HistoryFitter(std::span<const ChatMessage> messages, std::size_t budget,
                const ChatEncoder& encode)
      : messages_(messages), budget_(budget), encode_(encode) {}

  GenerationRequest request_at(const HistoryCuts& ways, std::size_t cut) const {
    std::vector<ChatMessage> kept;
    for (const std::size_t index : ways.always_kept) kept.push_back(messages_[index]);
    const auto rest = messages_.subspan(ways.cuts[cut].message);
    kept.insert(kept.end(), rest.begin(), rest.end());
    GenerationRequest request = encode_(kept);
    request.dropped_messages = messages_.size() - kept.size();
    return request;
  }

  /// Empty if even the last cut keeps too much.
  std::optional<GenerationRequest> fit(const HistoryCuts& ways) const {
    // Looking back from the end, twice as far each time, never renders all of a huge history.
    for (std::size_t reach = (budget_ + 1) * kFirstReachPerToken;; reach *= 2) {
      const std::size_t cut = ways.first_from(ways.end_offset - std::min(reach, ways.end_offset));
      auto request = try_at(ways, cut);
      if (!request) return cut == ways.last() ? std::nullopt : fit_after(ways, cut);
      if (cut == 0) return request;
    }
  }

 private:
  std::optional<GenerationRequest> try_at(const HistoryCuts& ways, std::size_t cut) const try {
    GenerationRequest request = request_at(ways, cut);
    if (request.prompt.size() > budget_) return std::nullopt;
    return request;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::ContextFull && error.code() != ErrorCode::LimitExceeded) throw;
    return std::nullopt;
  }

  /// Of the offsets that fit and fill half the room, takes the one that the highest power of two
  /// divides: the first that a bisection meets. As a conversation grows, that stays the same for a
  /// quarter to a half of the room, with no memory of the requests before.
  std::optional<GenerationRequest> fit_after(const HistoryCuts& ways, std::size_t too_long) const {
    std::size_t too_short = ways.last();
    auto best = try_at(ways, too_short);
    if (!best) return std::nullopt;
    const std::size_t half_full = (best->prompt.size() + budget_) / 2;
    std::size_t offset = 0;
    for (std::size_t step = std::bit_floor(ways.end_offset); step > 0; step /= 2) {
      const std::size_t cut = ways.first_from(offset + step);
      if (cut >= too_short) continue;
      if (auto request = cut > too_long ? try_at(ways, cut) : std::nullopt) {
        best = std::move(request);
        if (best->prompt.size() >= half_full) break;
        too_short = cut;
      } else {
        too_long = std::max(too_long, cut);
        offset += step;
      }
    }
    return best;
  }

  std::span<const ChatMessage> messages_;
  std::size_t budget_;
  const ChatEncoder& encode_;
};

}  // namespace

GenerationRequest fit_history(std::span<const ChatMessage> messages, std::size_t budget,
                              const ChatEncoder& encode) {
  const HistoryFitter fitter(messages, budget, encode);
  const HistoryCuts turns = cuts_between_turns(messages);
  if (auto request = fitter.fit(turns)) return std::move(*request);
  const HistoryCuts calls = cuts_inside_last_turn(messages, turns);
  auto request = calls.last() > 0 ? fitter.fit(calls) : std::nullopt;
  return request ? std::move(*request) : fitter.request_at(calls, calls.last());
}

}  // namespace calrt
