#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "calrt/calbin.h"
#include "calrt/llm/model_plan.h"

namespace calrt {

/// What calrt-inspect reports on: a package of any kind, and what is wrong with it.
struct Inspection {
  Calbin package;
  std::optional<ModelPlan> plan;  ///< Empty for a kernel, or for a model that breaks the contract.
  std::vector<Finding> findings;  ///< Of the checks and of the plan, in file and line order.

  std::size_t count(Severity severity) const;
};

/// Checks and plans a package, with no device. `overrides` win over calrt.json. What is wrong with
/// the package is a finding; only an override's view that fits no tensor throws, InvalidArgument.
Inspection inspect(Calbin package, const Settings& overrides = {});

/// The document of `calrt-inspect --json`, on one line. Reads the headers of the package's images.
std::string to_json(const Inspection& inspection);

}  // namespace calrt
