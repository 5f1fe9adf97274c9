#pragma once

#include "calrt/llm/model_plan.h"

namespace calrt {

/// runnable_plan(), for a caller that has planned already.
ModelPlan require_runnable(PlanResult result);

}  // namespace calrt
