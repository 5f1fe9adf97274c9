#pragma once

#include <vector>

#include "calrt/llm/inspection.h"
#include "inspection/diff.h"
#include "inspection/memory_map.h"
#include "json/json.h"

// The parts of the document of --json. docs/json.md lists the fields.
namespace calrt {

inline constexpr int kInspectJsonVersion = 1;

/// What the package says: "model", "plan", "settings", "reservations", "weights" and "submodels".
Json contents_json(const Inspection& inspection);

/// That, with "version", "path", "findings" and what the files of its programs hold.
Json report_json(const Inspection& inspection);

Json memory_json(const std::vector<ChipletMap>& chiplets);

Json diff_json(const PackageDiff& diff);

}  // namespace calrt
