#pragma once

#include <memory>

#include "calrt/device/recording.h"
#include "run/run_options.h"
#include "support/retry_policy.h"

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

  /// Returns what `attempt` does. It gets the number of faults so far, up to --retries.
  template <typename Attempt>
  auto with_retries(const Attempt& attempt) const {
    const std::uint32_t retries = options_.generator.retries;
    for (std::uint32_t faults = 0;; ++faults) {
      try {
        return attempt(faults);
      } catch (const Error& error) {
        if (!is_worth_retrying(error.code()) || faults == retries) throw;
        log_retry(error, faults + 1, retries);
      }
    }
  }

  /// Makes a Runtime or an Executor, which cannot recover by itself until it exists.
  template <typename Deployed, typename DeployOptions>
  Deployed deploy(const Calbin& package, const DeployOptions& deploy_options) const {
    return with_retries([&](std::uint32_t faults) {
      if (faults > 0) device_->reset();
      return Deployed(package, device_, deploy_options);
    });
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
