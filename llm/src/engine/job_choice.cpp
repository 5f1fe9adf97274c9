#include "engine/job_choice.h"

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
  return members.empty() ? std::nullopt : std::optional(Phase::Decode);
}

}  // namespace calrt
