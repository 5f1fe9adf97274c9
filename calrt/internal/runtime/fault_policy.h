#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>

#include "calrt/runtime.h"

// What every command and class does about a device fault. The two classes only count; they read no
// clock and call no device.
namespace calrt {

/// How long a job in flight gets to end once nobody wants it. Giving up costs a new deployment.
inline constexpr std::chrono::seconds kStopGrace{2};

/// No rest is longer than this while there is no other device to do the work.
inline constexpr std::chrono::milliseconds kLongestRestAlone{1000};

/// Whether the same work may succeed after a recovery. A refusal would only come again.
constexpr bool is_worth_retrying(ErrorCode code) {
  return is_device_error(code) && code != ErrorCode::DeviceRefused;
}

/// An exception of another type is Internal.
Error as_error(const std::exception_ptr& exception);

/// How many more faults one piece of work outlives.
class Retries {
 public:
  explicit Retries(std::uint32_t limit) : limit_(limit) {}

  /// Counts a fault, and returns whether the work may be tried again.
  bool spend() { return ++used_ <= limit_; }
  /// The same for a fault of `device`, which may forbid it: there, and on any other device too,
  /// since the same job might bring that one down as well.
  bool spend(const DeviceCapabilities& device) { return !device.forbids_retry && spend(); }
  void restore() { used_ = 0; }

  /// One fault is usually the device's. After two, or before the last try, the work may be to
  /// blame.
  bool raise_suspicion() const { return used_ >= std::clamp(limit_, 1U, 2U); }

  /// Warns that the fault just counted is being retried.
  void log(const Error& fault) const;

 private:
  std::uint32_t limit_;
  std::uint64_t used_ = 0;
};

/// How far a device is trusted. One failed job needs only its KV rows emptied, which spares
/// deploying the weights again. A device that keeps failing rests, and is then reset.
class DeviceHealth {
 public:
  void report_fault() { strike(kFaultsBeforeRest); }
  /// The job was refused or gave no usable logit, which is more often the request's fault.
  void report_useless_job() { strike(kUselessJobsBeforeRest); }
  /// A recovery did not work.
  void distrust() { keeps_failing_ = true; }
  void report_recovery() { keeps_failing_ = false; }
  /// Forgets the faults so far. Rests get short again only after many of these in a row.
  void report_success();

  bool keeps_failing() const { return keeps_failing_; }

  /// How long to rest before a recovery: not at all, unless the device keeps failing.
  std::chrono::milliseconds take_rest();

  std::uint64_t faults() const { return faults_; }
  std::uint64_t rests() const { return rests_; }

 private:
  static constexpr std::uint32_t kFaultsBeforeRest = 2;
  static constexpr std::uint32_t kUselessJobsBeforeRest = 3;

  void strike(std::uint32_t limit);

  std::uint64_t faults_ = 0;
  std::uint64_t rests_ = 0;
  std::uint64_t faults_in_a_row_ = 0;
  std::uint64_t successes_in_a_row_ = 0;
  bool keeps_failing_ = false;
  std::chrono::milliseconds last_rest_{};
};

/// Sleeps through the device's rest, for a caller that has no other device.
void rest_alone(DeviceHealth& health);

/// Calls `deploy`, which makes a Runtime on `device`, again after each of up to `retries` faults.
void deploy_with_retries(DeviceIo& device, std::uint32_t retries,
                         const std::function<void()>& deploy);

/// The same for `work`, which runs jobs on `runtime` and reads their outputs.
void run_with_retries(Runtime& runtime, std::uint32_t retries, const std::function<void()>& work);

}  // namespace calrt
