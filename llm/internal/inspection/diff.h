#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "calrt/llm/inspection.h"
#include "inspection/payload_diff.h"
#include "json/json.h"

namespace calrt {

/// A value of contents_json() that differs. A side that lacks it is null.
struct Change {
  std::string path;  ///< Such as "submodels[decode].inputs[input_ids].shape".
  Json before;
  Json after;
};

struct PackageDiff {
  std::string other;
  std::vector<Change> changes;
  PayloadDiff payloads;

  bool found_none() const { return changes.empty() && payloads.changes.empty(); }
};

/// Records are matched by name, so a record that only moved to another line is no change.
PackageDiff diff_packages(const Inspection& before, const Inspection& after);

}  // namespace calrt
