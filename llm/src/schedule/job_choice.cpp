#include "schedule/job_choice.h"

#include <algorithm>

namespace calrt {

std::optional<Phase> choose_job(std::span<const Demand> demands, const PipelineState& pipeline,
                                std::vector<std::size_t>& members) {
  members.clear();
  std::optional<std::size_t> prompt;
  for (std::size_t index = 0; index < demands.size(); ++index) {
    const std::uint32_t chunk = std::min(demands[index].pending, pipeline.prefill_chunk);
    if (chunk == 1 && !pipeline.decode_in_flight) members.push_back(index);
    if (chunk > 1 && (!prompt || demands[index].last_served < demands[*prompt].last_served)) {
      prompt = index;
    }
  }
  if (prompt && (members.empty() || pipeline.last_was_decode)) {
    members.assign(1, *prompt);
    return Phase::Prefill;
  }
  if (members.empty()) return std::nullopt;

  const std::size_t longest_waiting =
      std::ranges::min(members, {}, [&](std::size_t index) { return demands[index].last_served; });
  if (demands[longest_waiting].is_suspect) {
    members.assign(1, longest_waiting);
  } else {
    std::erase_if(members, [&](std::size_t index) { return demands[index].is_suspect; });
  }
  return Phase::Decode;
}

}  // namespace calrt
