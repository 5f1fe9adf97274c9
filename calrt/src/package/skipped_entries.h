#pragma once

#include <string>
#include <vector>

#include "calrt/calbin.h"

namespace calrt {

/// Something in a package's folder that may be a submodel, and that cannot be looked into.
struct SkippedEntry {
  std::string name;
  std::string reason;  ///< Such as "a folder that cannot be entered".
};

/// In name order. Weight files are left out, since they have findings of their own.
std::vector<SkippedEntry> skipped_entries(const Calbin& package);

}  // namespace calrt
