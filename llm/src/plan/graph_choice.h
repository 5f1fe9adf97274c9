#pragma once

#include <optional>
#include <string>

#include "calrt/calbin.h"
#include "plan/plan_findings.h"

namespace calrt {

struct ChosenGraph {
  const Submodel* submodel = nullptr;
  std::string reason;
};

struct GraphChoice {
  ChosenGraph prefill;  ///< No submodel in a decode-only package.
  ChosenGraph decode;
};

/// Empty, with a finding, if the package is no language model or has no graph to decode with.
std::optional<GraphChoice> choose_graphs(const Calbin& package, const Settings& settings,
                                         PlanFindings& findings);

}  // namespace calrt
