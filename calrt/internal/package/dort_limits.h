#pragma once

#include <algorithm>
#include <span>

#include "calrt/device_io.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

/// Unsupported for a job, on a graph that is no language model's, that dort has no options for.
/// The device says so at submit(), and a chain before its first stage.
inline void require_dort_can_run(const GraphDescription& graph, std::span<const CsrValue> csrs) {
  if (graph.inputs.size() != 1 || graph.outputs.size() != 1) {
    fail(ErrorCode::Unsupported,
         "dort runs graphs of one input and one output, and {} has {} and {}; use a plugin",
         quote(graph.name), count_of(graph.inputs.size(), "input"),
         count_of(graph.outputs.size(), "output"));
  }
  if (std::ranges::any_of(csrs, [](const CsrValue& csr) { return csr.value != 0; })) {
    fail(ErrorCode::Unsupported,
         "dort cannot set the registers of {}; leave them 0, or use a plugin", quote(graph.name));
  }
}

}  // namespace calrt
