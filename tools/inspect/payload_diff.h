#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "calrt/calbin.h"

namespace calrt::tools {

/// A payload that both packages name, and that is not the same in both.
struct PayloadChange {
  std::string file;  ///< Relative to the package.
  /// Empty where the file is missing, cannot be read or is a Git LFS pointer.
  std::optional<std::uint64_t> size_before;
  std::optional<std::uint64_t> size_after;
  /// Among the bytes that both files have.
  std::uint64_t differing_bytes = 0;
  std::optional<std::uint64_t> first_difference;
};

struct PayloadDiff {
  std::vector<PayloadChange> changes;     ///< In name order.
  std::vector<std::string> not_compared;  ///< Payloads that neither package has at hand.
};

/// If so, the two are compared as one graph, whatever their names.
inline bool have_one_graph_each(const Calbin& a, const Calbin& b) {
  return a.submodels.size() == 1 && b.submodels.size() == 1;
}

/// Reads the payloads side by side, a small block at a time.
PayloadDiff diff_payloads(const Calbin& before, const Calbin& after);

}  // namespace calrt::tools
