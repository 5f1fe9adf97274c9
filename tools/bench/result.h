#pragma once

#include <optional>
#include <string>
#include <vector>

#include "json/json.h"

namespace calrt::tools {

/// What a result's ratio to its baseline should be.
struct Target {
  std::optional<double> at_least;
  std::optional<double> at_most;
};

struct BenchResult {
  std::string name;   ///< Stable, for programs.
  std::string title;  ///< For people.
  double value = 0;
  std::string unit;
  std::string baseline;  ///< Empty if there is none.
  double baseline_value = 0;
  /// Whether the ratio says how many times faster the value is, and not how many times larger.
  bool as_speedup = false;
  Target target;
  std::string baseline_build;   ///< For llama.cpp, whose speed depends on its instruction sets.
  std::optional<int> decimals;  ///< In the table. By default it has three significant digits.

  double ratio() const { return as_speedup ? baseline_value / value : value / baseline_value; }
  /// Empty without a target.
  std::optional<bool> meets_target() const;
};

using BenchResults = std::vector<BenchResult>;

/// A table that is Markdown, and aligned for a terminal.
std::string to_markdown(const BenchResults& results);

/// The same as {"results": [...]}.
Json to_json(const BenchResults& results);

/// Prints that table, or one JSON document.
void print_results(const BenchResults& results, bool as_json);

}  // namespace calrt::tools
