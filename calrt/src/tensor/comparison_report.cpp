#include "tensor/comparison_report.h"

#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "tensor/numbers.h"
#include "text/text.h"

namespace calrt {
namespace {

/// The shortest text that tells a value from its neighbours.
std::string element_text(double value, DataType type) {
  return number_type(type) <= NumberType::F32 ? fmt::format("{}", static_cast<float>(value))
                                              : fmt::format("{:.0f}", value);
}

}  // namespace

Json comparison_json(const Comparison& comparison) {
  return {{"name", comparison.name},
          {"passed", comparison.passed()},
          {"failures", comparison.failures},
          {"type", to_string(comparison.type)},
          {"shape", comparison.shape},
          {"equal_share", comparison.equal_share()},
          {"max_abs_error", comparison.max_abs_error},
          {"max_ulp", comparison.max_ulp},
          {"rmse", comparison.rmse},
          {"cosine", comparison.cosine},
          {"psnr", comparison.psnr},
          {"nan_count", comparison.nan_count},
          {"inf_count", comparison.inf_count},
          {"expected_nan_count", comparison.expected_nan_count},
          {"expected_inf_count", comparison.expected_inf_count},
          {"worst_index", comparison.worst_index},
          {"worst_actual", comparison.worst_actual},
          {"worst_expected", comparison.worst_expected},
          {"ulp_histogram", comparison.ulp_histogram}};
}

std::vector<std::pair<std::string, std::string>> comparison_facts(const Comparison& comparison) {
  // Rounded down, so that only equality shows as 100%.
  const double percent = std::floor(comparison.equal_share() * 1e4) / 100;
  std::vector<std::pair<std::string, std::string>> facts{
      {"equal", fmt::format("{}% ({} of {})", percent, comparison.equal_count, comparison.count)},
      {"largest error",
       fmt::format("{:.6g} absolute, {} ULP", comparison.max_abs_error, comparison.max_ulp)},
      {"RMSE", fmt::format("{:.6g}", comparison.rmse)},
      {"cosine", fmt::format("{:.9g}", comparison.cosine)},
      {"PSNR", fmt::format("{:.2f} dB", comparison.psnr)},
      {"NaN", fmt::format("{} ({} expected)", comparison.nan_count, comparison.expected_nan_count)},
      {"infinite",
       fmt::format("{} ({} expected)", comparison.inf_count, comparison.expected_inf_count)}};
  if (comparison.equal_count < comparison.count) {
    facts.emplace_back(
        "worst", fmt::format("{} is {}, and {} was expected", format_shape(comparison.worst_index),
                             element_text(comparison.worst_actual, comparison.type),
                             element_text(comparison.worst_expected, comparison.type)));
  }
  return facts;
}

std::string to_string(const Comparison& comparison) {
  std::string text =
      fmt::format("{} ({} {}): {}\n", printable(comparison.name), to_string(comparison.type),
                  format_shape(comparison.shape), comparison.passed() ? "passed" : "FAILED");
  for (const std::string& failure : comparison.failures) {
    text += fmt::format("  {:<15}{}\n", "failure", failure);
  }
  for (const auto& [name, value] : comparison_facts(comparison)) {
    text += fmt::format("  {:<15}{}\n", name, value);
  }
  return text;
}

}  // namespace calrt
