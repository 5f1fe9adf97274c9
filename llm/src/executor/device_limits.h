#pragma once

#include <algorithm>

#include "calrt/device_io.h"
#include "calrt/llm/model_plan.h"

// What a plan comes to on a device. Where that keeps no KV, each job carries the whole history.
namespace calrt {

inline std::uint32_t context_length_on(const ModelPlan& plan, const DeviceCapabilities& device) {
  if (device.keeps_kv) return plan.maximum_sequence_length;
  // The last token of a generation is never sent, so a chunk of one still gives a token.
  return std::min(plan.maximum_sequence_length, std::max(plan.prefill_chunk, 2U));
}

inline bool can_rewind_on(const ModelPlan& plan, const DeviceCapabilities& device) {
  return plan.decode.contract.rewindable || !device.keeps_kv;
}

}  // namespace calrt
