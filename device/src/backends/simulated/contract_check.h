#pragma once

#include "calrt/description.h"

namespace calrt {

/// DeviceRefused unless every job that the graph's language contract allows fits its tensors.
void check_language_contract(const GraphDescription& graph);

}  // namespace calrt
