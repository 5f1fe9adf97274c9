#include <utility>

#include <nlohmann/json.hpp>

#include "calrt/llm/engine.h"
#include "json/json.h"

namespace calrt {

std::string status_json(const EngineStatus& status) {
  Json devices = Json::array();
  for (const DeviceStatus& device : status.devices) {
    devices.push_back({{"name", device.name},
                       {"hardware", device.hardware},
                       {"ready", device.ready},
                       {"reason", device.reason},
                       {"kv_rows", device.kv_rows},
                       {"running", device.running},
                       {"jobs", device.stats.jobs},
                       {"recoveries", device.stats.recoveries}});
  }
  return dump_json({{"ready", status.ready},
                    {"queued", status.queued},
                    {"running", status.running},
                    {"completed", status.completed},
                    {"cancelled", status.cancelled},
                    {"failed", status.failed},
                    {"rejected", status.rejected},
                    {"prompt_tokens", status.prompt_tokens},
                    {"cached_tokens", status.cached_tokens},
                    {"generated_tokens", status.generated_tokens},
                    {"warmed_tokens", status.warmed_tokens},
                    {"devices", std::move(devices)}});
}

}  // namespace calrt
