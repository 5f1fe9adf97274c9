#pragma once

#include <optional>
#include <string>

#include "calrt/llm/inspection.h"
#include "inspection/diff.h"

namespace calrt::tools {

/// The whole report and the memory map, as a page that needs no other file.
std::string html_report(const Inspection& inspection, const std::optional<PackageDiff>& diff);

}  // namespace calrt::tools
