#include "engine/placement.h"

#include <optional>
#include <tuple>

#include "schedule/prefix_reuse.h"

namespace calrt {

Placement place_request(std::span<const Token> prompt, std::span<const FreeRow> rows,
                        std::uint32_t prefill_chunk) {
  using Cost = std::tuple<std::size_t, std::uint32_t, bool, std::uint64_t>;
  std::optional<Cost> lowest;
  Placement best;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const FreeRow& row = rows[index];
    const PrefixReuse reuse = plan_prefix_reuse(row.cached, prompt, row.can_rewind);
    const bool is_trivial = reuse.reason == PrefixReuse::Reason::Rewinds &&
                            reuse.kept < prefill_chunk && reuse.kept < prompt.size() / 4;
    const Cost cost{prompt.size() - (is_trivial ? 0 : reuse.kept), row.device_load,
                    !row.cached.empty(), row.last_used};
    if (lowest && *lowest <= cost) continue;
    lowest = cost;
    best = {index, reuse.kept};
  }
  return best;
}

}  // namespace calrt
