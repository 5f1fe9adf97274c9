#pragma once

#include <cstdint>
#include <memory>

#include "bindings/c/graph_list.h"
#include "calrt/calrt.h"
#include "calrt/llm/executor.h"

struct calrt_package {
  calrt::Calbin contents;
  calrt::Settings overrides;
  calrt::tools::GraphList graphs{contents};

  /// The device at `uri`, or this package's default one for null.
  std::shared_ptr<calrt::DeviceIo> open_device(const char* uri) const;

  /// From the fields that the options of an engine, an executor and a session share.
  calrt::ExecutorOptions executor_options(std::uint32_t job_timeout_ms,
                                          std::uint32_t parameter_mode) const;
};

namespace calrt::tools {

calrt_model_info model_info(const ModelPlan& plan, std::uint32_t context_length,
                            std::uint32_t kv_rows);

}  // namespace calrt::tools
