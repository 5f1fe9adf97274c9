#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <vector>

#include "calrt/calbin.h"
#include "calrt/llm/model_plan.h"

namespace calrt {

/// All that calrt-inspect knows about a package.
struct Inspection {
  Calbin package;
  std::optional<ModelPlan> plan;
  std::vector<Finding> findings;  ///< Of the checks and of the plan, in file and line order.

  std::size_t count(Severity severity) const;

  /// What the plan does with a tensor of the package, such as "tokens"; or nothing.
  std::string_view role_of(const Submodel& submodel, const Tensor& tensor) const;
};

Inspection inspect(Calbin package, const Settings& overrides);

}  // namespace calrt
