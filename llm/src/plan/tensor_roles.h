#pragma once

#include <optional>

#include "calrt/description.h"
#include "plan/plan_findings.h"

namespace calrt {

bool has_token_and_position_inputs(const Submodel& graph, const Settings& settings);

/// A contract with only its tensors' indices filled in. Empty, with findings, if a tensor is
/// missing or has the wrong type.
std::optional<LanguageContract> assign_roles(const Submodel& graph, const Settings& settings,
                                             PlanFindings& findings);

/// The elements that both the shape and the size have room for.
std::uint64_t capacity_of(const Tensor& tensor);

}  // namespace calrt
