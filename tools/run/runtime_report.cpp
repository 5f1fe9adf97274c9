#include "run/runtime_report.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "support/seconds.h"
#include "text/text.h"

namespace calrt::tools {

std::string format_time(std::chrono::nanoseconds time) {
  return to_seconds(time) < 1 ? fmt::format("{:.1f} ms", to_seconds(time) * 1000)
                              : fmt::format("{:.2f} s", to_seconds(time));
}

std::string describe_device(const std::string& name) {
  return printable(name) + (name == "fake" ? " (its output is a formula, not a model's)" : "");
}

Json runtime_json(const RuntimeStats& stats, std::chrono::nanoseconds load_time) {
  return {{"jobs", stats.jobs},
          {"bytes_deployed", stats.bytes_deployed},
          {"bytes_written", stats.written.bytes},
          {"bytes_read", stats.read.bytes},
          {"writes", stats.written.transfers},
          {"reads", stats.read.transfers},
          {"write_seconds", to_seconds(stats.written.time)},
          {"read_seconds", to_seconds(stats.read.time)},
          {"program_bytes", stats.program_bytes},
          {"recoveries", stats.recoveries},
          {"load_seconds", to_seconds(load_time)},
          {"deploy_seconds", to_seconds(stats.deploy_time)},
          {"peak_host_memory", peak_host_memory()},
          {"device_memory", stats.device_memory}};
}

std::string describe_runtime(const RuntimeStats& stats, const std::string& device,
                             std::chrono::nanoseconds load_time) {
  return fmt::format(
      "device   {}: {}, {} written, {} read\n"
      "start    loaded in {}, {} deployed in {}\n"
      "memory   {} on the host at most, {} on the device\n",
      describe_device(device), count_of(stats.jobs, "job"), format_bytes(stats.written.bytes),
      format_bytes(stats.read.bytes), format_time(load_time), format_bytes(stats.bytes_deployed),
      format_time(stats.deploy_time), format_bytes(peak_host_memory()),
      format_bytes(stats.device_memory));
}

}  // namespace calrt::tools
