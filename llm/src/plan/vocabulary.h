#pragma once

#include <optional>
#include <span>

#include "plan/logits_output.h"

namespace calrt {

/// The stated vocabulary, or else the width of the typed outputs, or else config.json's. Empty,
/// with a finding, if none of them gives one.
std::optional<std::uint32_t> find_vocabulary(const Calbin& package, const Settings& settings,
                                             std::span<const LogitsOutput> outputs,
                                             PlanFindings& findings);

}  // namespace calrt
