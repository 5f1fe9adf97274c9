#pragma once

#include <memory>
#include <optional>

#include "calrt/device/recording.h"
#include "run/run_options.h"
#include "runtime/fault_policy.h"

namespace calrt::tools {

/// The device of one run, with its recording and its trace.
class RunDevice {
 public:
  RunDevice(const RunOptions& options, const Calbin& package)
      : options_(options), device_(options.device.open(package)) {
    if (options.recording.empty()) return;
    device_ = recorder_ = std::make_shared<RecordingDevice>(device_, options.recording);
  }

  const std::shared_ptr<DeviceIo>& get() const { return device_; }

  /// Makes a Runtime or an Executor.
  template <typename Deployed, typename DeployOptions>
  Deployed deploy(const Calbin& package, const DeployOptions& deploy_options) const {
    std::optional<Deployed> deployed;
    deploy_with_retries(*device_, options_.generator.retries,
                        [&] { deployed.emplace(package, device_, deploy_options); });
    return std::move(*deployed);
  }

  /// Puts the files in place, and reports what could not be written.
  void finish() const {
    if (recorder_) recorder_->finish();
    options_.device.finish_trace();
  }

 private:
  const RunOptions& options_;
  std::shared_ptr<DeviceIo> device_;
  std::shared_ptr<RecordingDevice> recorder_;
};

}  // namespace calrt::tools
