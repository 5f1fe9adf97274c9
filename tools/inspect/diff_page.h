#pragma once

#include "inspect/page.h"
#include "inspection/diff.h"

namespace calrt::tools {

void write_diff(Page& page, const PackageDiff& diff);

}  // namespace calrt::tools
