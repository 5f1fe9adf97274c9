#include "serve/metrics.h"

#include <fmt/format.h>

#include "support/seconds.h"

namespace calrt::tools {
namespace {

std::string metric_heading(std::string_view name, std::string_view help) {
  return fmt::format("# HELP calrt_{0} {1}\n# TYPE calrt_{0} {2}\n", name, help,
                     name.ends_with("_total")     ? "counter"
                     : name.ends_with("_seconds") ? "histogram"
                                                  : "gauge");
}

std::string single_metric(std::string_view name, std::string_view help, std::uint64_t value) {
  return metric_heading(name, help) + fmt::format("calrt_{} {}\n", name, value);
}

/// `values` maps each value of the label to the metric's.
template <typename Values>
std::string labelled_metric(std::string_view name, std::string_view help, std::string_view label,
                            const Values& values) {
  std::string text = metric_heading(name, help);
  for (const auto& [key, value] : values) {
    text += fmt::format("calrt_{}{{{}=\"{}\"}} {}\n", name, label, key, value);
  }
  return text;
}

std::string request_metrics(const EngineStatus& engine) {
  const std::map<std::string_view, std::uint64_t> outcomes{{"completed", engine.completed},
                                                           {"cancelled", engine.cancelled},
                                                           {"failed", engine.failed},
                                                           {"rejected", engine.rejected}};
  return labelled_metric("requests_total", "Generations that have ended.", "outcome", outcomes) +
         single_metric("requests_queued", "Generations that wait for a KV row.", engine.queued) +
         single_metric("requests_running", "Generations that hold a KV row.", engine.running) +
         single_metric("prompt_tokens_total", "Tokens of prompts.", engine.prompt_tokens) +
         single_metric("cached_tokens_total", "Prompt tokens found in the KV.",
                       engine.cached_tokens) +
         single_metric("generated_tokens_total", "Tokens generated.", engine.generated_tokens) +
         single_metric("drafted_tokens_total", "Tokens drafted by speculation.",
                       engine.drafted_tokens) +
         single_metric("accepted_tokens_total", "Drafted tokens that were right.",
                       engine.accepted_tokens) +
         single_metric("warmed_tokens_total", "Tokens prefilled ahead of their request.",
                       engine.warmed_tokens) +
         single_metric("rows_warming", "KV rows with tokens still to be prefilled ahead.",
                       engine.warming);
}

std::string device_metrics(const std::vector<DeviceStatus>& devices) {
  std::string text;
  const auto add = [&](std::string_view name, std::string_view help,
                       double (*value_of)(const DeviceStatus&)) {
    std::map<std::size_t, double> values;
    for (const DeviceStatus& device : devices) values.emplace(values.size(), value_of(device));
    text += labelled_metric(name, help, "device", values);
  };
  add("device_ready", "1 unless the device is down, resting or not answering.",
      [](const auto& device) { return device.ready ? 1.0 : 0.0; });
  add("device_kv_rows", "Generations that the device can run at once.",
      [](const auto& device) { return static_cast<double>(device.kv_rows); });
  add("device_jobs_total", "Jobs submitted.",
      [](const auto& device) { return static_cast<double>(device.stats.jobs); });
  add("device_recoveries_total", "Times the device was reset and deployed to again.",
      [](const auto& device) { return static_cast<double>(device.stats.recoveries); });
  add("device_faults_total", "Jobs, probes and recoveries that failed or gave no usable logit.",
      [](const auto& device) { return static_cast<double>(device.faults); });
  add("device_rests_total", "Pauses that the device was given because it kept failing.",
      [](const auto& device) { return static_cast<double>(device.rests); });
  add("device_seconds_total", "Time spent inside the device's calls.",
      [](const auto& device) { return to_seconds(device.stats.device_time()); });
  return text;
}

}  // namespace

void Metrics::Histogram::add(std::chrono::duration<double> time) {
  for (std::size_t bucket = 0; bucket < kBounds.size(); ++bucket) {
    if (time.count() <= kBounds[bucket]) ++at_most_[bucket];
  }
  ++count_;
  sum_ += time.count();
}

std::string Metrics::Histogram::render(std::string_view name, std::string_view help) const {
  std::string text = metric_heading(name, help);
  for (std::size_t bucket = 0; bucket < kBounds.size(); ++bucket) {
    text +=
        fmt::format("calrt_{}_bucket{{le=\"{}\"}} {}\n", name, kBounds[bucket], at_most_[bucket]);
  }
  return text + fmt::format(
                    "calrt_{0}_bucket{{le=\"+Inf\"}} {1}\ncalrt_{0}_sum {2}\ncalrt_{0}_count {1}\n",
                    name, count_, sum_);
}

void Metrics::count_response(unsigned status) {
  const std::lock_guard lock(mutex_);
  ++responses_[status];
}

void Metrics::count_generation(const GenerationStats& stats) {
  const std::lock_guard lock(mutex_);
  if (stats.sampled_tokens > 0) time_to_first_token_.add(stats.time_to_first_token);
  if (stats.sampled_tokens > 1) time_per_token_.add(stats.decode_time / (stats.sampled_tokens - 1));
}

std::string Metrics::render(const EngineStatus& engine) const {
  const std::lock_guard lock(mutex_);
  return request_metrics(engine) + device_metrics(engine.devices) +
         labelled_metric("http_responses_total", "Responses begun.", "status", responses_) +
         time_to_first_token_.render("time_to_first_token_seconds",
                                     "From joining the queue to the first token.") +
         time_per_token_.render("time_per_token_seconds",
                                "Each generation's mean time between tokens.");
}

}  // namespace calrt::tools
