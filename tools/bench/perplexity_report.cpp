#include "bench/perplexity_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "bench/measure.h"
#include "bench/result.h"
#include "calrt/runtime_stats.h"
#include "common/console.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

BenchResults perplexity_results(const PerplexityReport& report, const ScoredNames& names) {
  BenchResults results;
  const auto add = [&](const char* name, std::string title, double value, const char* unit,
                       int decimals) {
    results.push_back({.name = name,
                       .title = std::move(title),
                       .value = value,
                       .unit = unit,
                       .decimals = decimals});
  };
  const auto title_of = [](const ScoredName& name) {
    return fmt::format("perplexity of {} on {}", name.package, name.device);
  };
  add("scored_tokens",
      fmt::format("scored, in windows of {} that move by {}", report.window, report.stride),
      static_cast<double>(report.scored_tokens), "tokens", 0);
  if (report.scored_tokens == 0) return results;
  add("perplexity", title_of(names.model), report.perplexity, "per token", 4);
  if (const auto& other = report.comparison) {
    add("against_perplexity", title_of(names.against), other->perplexity, "per token", 4);
    add("perplexity_change", "change in perplexity",
        100 * (report.perplexity / other->perplexity - 1), "%", 2);
    add("kl_divergence", "KL divergence, mean", other->mean_kl_divergence, "nats", 6);
    add("max_kl_divergence", "KL divergence, worst", other->max_kl_divergence, "nats", 6);
    add("top1_agreement", "top-1 agreement", 100 * other->top1_agreement, "%", 2);
  }
  add("peak_host_memory", "peak host memory", static_cast<double>(peak_host_memory()) / kMebibyte,
      "MiB", 1);
  return results;
}

/// On one line, and safe for a terminal.
std::string one_line(std::string_view text) {
  std::string line;
  for (const char byte : text) {
    line += byte == '\n' ? "\\n" : byte == '\t' ? "\\t" : std::string(1, byte);
  }
  return printable(line);
}

std::string describe_place(const TextPlace& place, const ScoredNames& names) {
  const auto line_for = [&](const ScoredName& name, const TokenPrediction& prediction) {
    return fmt::format("  {} on {} expected '{}' ({:.1f}%), and gave '{}' {:.3g}%\n",
                       printable(name.package), printable(name.device),
                       one_line(prediction.expected_text), 100 * prediction.expected_probability,
                       one_line(place.text), 100 * prediction.probability);
  };
  return fmt::format("\nLine {}, column {}: KL divergence {:.4g}\n  {}[[{}]]{}\n", place.line,
                     place.column, place.kl_divergence, one_line(place.before),
                     one_line(place.text), one_line(place.after)) +
         line_for(names.model, place.model) + line_for(names.against, place.against);
}

Json json_of_prediction(const TokenPrediction& prediction) {
  return {{"probability", prediction.probability},
          {"expected", prediction.expected},
          {"expected_text", prediction.expected_text},
          {"expected_probability", prediction.expected_probability}};
}

Json json_of_place(const TextPlace& place) {
  return {{"index", place.index},
          {"line", place.line},
          {"column", place.column},
          {"token", place.token},
          {"before", place.before},
          {"text", place.text},
          {"after", place.after},
          {"kl_divergence", place.kl_divergence},
          {"model", json_of_prediction(place.model)},
          {"against", json_of_prediction(place.against)}};
}

}  // namespace

void print_perplexity(const PerplexityReport& report, const ScoredNames& names, bool as_json) {
  const BenchResults results = perplexity_results(report, names);
  const std::vector<TextPlace> places = report.comparison.value_or(TextComparison{}).places;
  if (!as_json) {
    print(to_markdown(results));
    for (const TextPlace& place : places) print(describe_place(place, names));
    return;
  }
  Json document = to_json(results);
  document["window"] = report.window;
  document["stride"] = report.stride;
  document["cancelled"] = report.cancelled;
  document["places"] = Json::array();
  for (const TextPlace& place : places) document["places"].push_back(json_of_place(place));
  print_json(document);
}

}  // namespace calrt::tools
