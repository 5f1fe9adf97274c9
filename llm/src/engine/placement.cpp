#include "engine/placement.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "schedule/prefix_reuse.h"

namespace calrt {
namespace {

/// What a row holds counts half as much after each row could have been used this often.
constexpr std::uint64_t kRoundsToHalve = 2;

bool is_spare(const FreeRow& row) {
  return row.holder == FreeRow::Holder::Nobody ||
         (row.holder == FreeRow::Holder::Same && row.cached.empty());
}

bool is_trivial(const PrefixReuse& reuse, std::size_t prompt_length, std::uint32_t prefill_chunk) {
  return reuse.reason == PrefixReuse::Reason::Rewinds && reuse.kept < prefill_chunk &&
         reuse.kept < prompt_length / 4;
}

}  // namespace

std::size_t place_request(std::span<const Token> prompt, std::span<const FreeRow> rows,
                          std::uint32_t prefill_chunk) {
  const bool has_spare_row = std::ranges::any_of(rows, is_spare);
  const std::uint64_t latest = std::ranges::max(rows, {}, &FreeRow::last_used).last_used;
  using Cost = std::tuple<bool, std::size_t, std::uint32_t, bool, std::uint64_t>;
  std::optional<Cost> lowest;
  std::size_t best = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const FreeRow& row = rows[index];
    const PrefixReuse reuse = plan_prefix_reuse(row.cached, prompt, row.can_rewind);
    const bool is_own =
        row.holder == FreeRow::Holder::Same && !is_trivial(reuse, prompt.size(), prefill_chunk);
    const std::uint64_t halvings = (latest - row.last_used) / (kRoundsToHalve * rows.size());
    const std::size_t destroyed =
        is_own ? 0 : (row.cached.size() - reuse.kept) >> std::min<std::uint64_t>(halvings, 32);
    const Cost cost{has_spare_row && !is_own && !is_spare(row),
                    prompt.size() - reuse.kept + destroyed, row.device_load, !is_own,
                    row.last_used};
    if (lowest && *lowest <= cost) continue;
    lowest = cost;
    best = index;
  }
  return best;
}

std::size_t place_as_recorded(std::span<const Token> prompt, std::span<const FreeRow> rows,
                              std::uint32_t prefill_chunk) {
  const auto best = std::ranges::min_element(rows, {}, [&](const FreeRow& row) {
    const PrefixReuse reuse = plan_prefix_reuse(row.cached, prompt, row.can_rewind);
    const std::size_t kept = is_trivial(reuse, prompt.size(), prefill_chunk) ? 0 : reuse.kept;
    return std::tuple(prompt.size() - kept, row.device_load, !row.cached.empty(), row.last_used);
  });
  return static_cast<std::size_t>(best - rows.begin());
}

}  // namespace calrt
