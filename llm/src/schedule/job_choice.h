#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "calrt/llm/executor.h"

namespace calrt {

/// What one running request needs of its device.
struct Demand {
  /// Its tokens that no job has taken yet. 0 while it waits for the result that follows them.
  std::uint32_t pending = 0;
  std::uint64_t last_served = 0;  ///< Higher is later.
  bool is_suspect = false;        ///< Its jobs keep failing.
};

struct PipelineState {
  std::uint32_t prefill_chunk = 1;
  bool decode_in_flight = false;  ///< One that a request needs a token from.
  bool last_was_decode = false;
};

/// Chooses a device's next job, and puts the indices of the demands it serves into `members`. Empty
/// if there is nothing to start now.
///
/// - Decode and prefill jobs take turns, so a long prompt stalls a stream for one chunk at a time.
/// - Prompts take turns too, so a short one does not wait for the whole of a long one.
/// - One decode job is in flight at a time. A second would split the batch for good, and a job
///   costs about the same whatever its rows.
/// - Suspects decode alone, in turn with the batch, so that a failure shows whose it is.
std::optional<Phase> choose_job(std::span<const Demand> demands, const PipelineState& pipeline,
                                std::vector<std::size_t>& members);

}  // namespace calrt
