#include "bench/result.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "common/console.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

using Cells = std::vector<std::string>;

/// At least three significant digits, and no exponent.
std::string figure(double value, std::optional<int> fixed) {
  const int decimals = value == std::floor(value) || value >= 100 ? 0
                       : value >= 10                              ? 1
                       : value >= 1                               ? 2
                                                                  : 3;
  return fmt::format("{:.{}f}", value, fixed.value_or(decimals));
}

std::string describe(const Target& target) {
  if (target.at_least == target.at_most) return fmt::format("exactly {}x", *target.at_most);
  return target.at_least ? fmt::format("at least {}x", *target.at_least)
                         : fmt::format("at most {}x", *target.at_most);
}

Cells cells_of(const BenchResult& result) {
  Cells cells{printable(result.title), figure(result.value, result.decimals) + " " + result.unit};
  if (result.baseline.empty()) return cells;
  cells.push_back(fmt::format("{}: {} {}", result.baseline,
                              figure(result.baseline_value, result.decimals), result.unit));
  cells.push_back(figure(result.ratio(), result.decimals) +
                  (result.as_speedup ? "x as fast" : "x"));
  if (const auto met = result.meets_target()) {
    cells.push_back(describe(result.target) + (*met ? ": met" : ": MISSED"));
  }
  return cells;
}

Json json_of(const BenchResult& result) {
  const bool compared = !result.baseline.empty();
  const auto or_null = [](const auto& optional) { return optional ? Json(*optional) : Json(); };
  Json entry{{"name", result.name},
             {"title", result.title},
             {"value", result.value},
             {"unit", result.unit},
             {"baseline", compared ? Json(result.baseline) : Json()},
             {"baseline_value", compared ? Json(result.baseline_value) : Json()}};
  if (!result.baseline_build.empty()) entry["baseline_build"] = result.baseline_build;
  if (compared) entry["ratio"] = result.ratio();
  if (const auto met = result.meets_target()) {
    entry["target"] = {{"at_least", or_null(result.target.at_least)},
                       {"at_most", or_null(result.target.at_most)},
                       {"met", *met}};
  }
  return entry;
}

}  // namespace

std::optional<bool> BenchResult::meets_target() const {
  if (!target.at_least && !target.at_most) return std::nullopt;
  return ratio() >= target.at_least.value_or(0) && ratio() <= target.at_most.value_or(HUGE_VAL);
}

std::string to_markdown(const BenchResults& results) {
  const Cells header{"Measure", "Value", "Against", "Ratio", "Target"};
  std::vector<Cells> rows{header};
  std::size_t columns = 2;
  for (const BenchResult& result : results) {
    columns = std::max(columns, rows.emplace_back(cells_of(result)).size());
  }
  std::vector<std::size_t> widths(columns);
  for (Cells& row : rows) {
    row.resize(columns);
    for (std::size_t i = 0; i < columns; ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  Cells rule;
  for (const std::size_t width : widths) rule.emplace_back(width, '-');
  rows.insert(rows.begin() + 1, rule);

  std::string table;
  for (const Cells& row : rows) {
    for (std::size_t i = 0; i < columns; ++i) table += fmt::format("| {:{}} ", row[i], widths[i]);
    table += "|\n";
  }
  for (const BenchResult& result : results) {
    if (result.baseline_build.empty()) continue;
    const std::string note =
        fmt::format("\n{} is {}\n", result.baseline, printable(result.baseline_build));
    if (table.find(note) == std::string::npos) table += note;
  }
  return table;
}

Json to_json(const BenchResults& results) {
  Json entries = Json::array();
  for (const BenchResult& result : results) entries.push_back(json_of(result));
  return {{"results", entries}};
}

void print_results(const BenchResults& results, bool as_json) {
  as_json ? print_json(to_json(results)) : print(to_markdown(results));
}

}  // namespace calrt::tools
