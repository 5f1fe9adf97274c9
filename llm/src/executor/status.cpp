#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "executor/executor_state.h"
#include "json/json.h"

namespace calrt {
namespace {

std::string status_reason(const Runtime& runtime) {
  if (const auto& breakdown = runtime.breakdown()) {
    return fmt::format("the device needs recover() after this failure: {}", breakdown->what());
  }
  return fmt::format("jobs run on the {} device, which is {}", runtime.capabilities().name,
                     runtime.capabilities().hardware ? "an NPU" : "not NPU hardware");
}

}  // namespace

std::string Executor::status() const {
  Json sequences = Json::array();
  for (const KvRow& row : state_->rows().all()) {
    if (!row.owner) continue;
    sequences.push_back({{"id", *row.owner},
                         {"row", row.index},
                         {"length", length(*row.owner)},
                         {"lost", is_lost(*row.owner)}});
  }
  const DeviceCapabilities& device = runtime().capabilities();
  return dump_json({{"ready", ready()},
                    {"reason", status_reason(runtime())},
                    {"device", device.name},
                    {"plan", Json::parse(to_json(plan()))},
                    // An Executor exists only with a valid plan and its graphs loaded.
                    {"host_pipeline_ready", true},
                    {"hardware_submission_ready", ready() && device.hardware},
                    {"context_length", context_length()},
                    {"kv_rows", kv_rows()},
                    {"sequences", sequences}});
}

}  // namespace calrt
