#pragma once

#include <vector>

#include "inspection/inspection.h"
#include "inspection/memory_map.h"
#include "json/json.h"

// The parts of the document of --json. docs/inspect.md lists the fields.
namespace calrt {

inline constexpr int kInspectJsonVersion = 1;

/// What the package says: "model", "plan", "settings", "reservations", "weights" and "submodels".
Json contents_json(const Inspection& inspection);

/// That, with "version", "path" and "findings".
Json report_json(const Inspection& inspection);

Json memory_json(const std::vector<ChipletMap>& chiplets);

}  // namespace calrt
