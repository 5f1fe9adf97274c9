#pragma once

#include <cstddef>

#include "calrt/llm/inspection.h"
#include "inspect/page.h"

namespace calrt::tools {

/// The package on one screen: long lists are cut short, unless `everything` is set.
void write_report(Page& page, const Inspection& inspection, bool everything);

/// The findings by code, errors first, with at most `shown_per_code` of each.
void write_grouped_findings(Page& page, const Inspection& inspection, std::size_t shown_per_code);

/// Every finding on a line of its own, as a compiler prints them, and then their counts.
void write_check(Page& page, const Inspection& inspection);

}  // namespace calrt::tools
