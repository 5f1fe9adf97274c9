#pragma once

#include <vector>

#include "inspect/page.h"
#include "inspection/memory_map.h"

namespace calrt::tools {

void write_memory_map(Page& page, const std::vector<ChipletMap>& chiplets);

}  // namespace calrt::tools
