#include "runtime/fault_policy.h"

#include <thread>

#include "support/log.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

constexpr std::chrono::milliseconds kShortestRest{50};
constexpr std::chrono::milliseconds kLongestRest{30'000};
constexpr std::uint64_t kSuccessesForTrust = 64;

void retry_faults(const DeviceCapabilities& device, std::uint32_t limit,
                  const std::function<void(const DeviceHealth&)>& attempt) {
  Retries retries(limit);
  for (DeviceHealth health;; health.report_fault()) {
    rest_alone(health);
    try {
      return attempt(health);
    } catch (const Error& fault) {
      if (!is_worth_retrying(fault.code()) || WaitWatch::given_up() || !retries.spend(device))
        throw;
      retries.log(fault);
    }
  }
}

}  // namespace

Error as_error(const std::exception_ptr& exception) try {
  std::rethrow_exception(exception);
} catch (const Error& error) {
  return error;
} catch (const std::exception& error) {
  return {ErrorCode::Internal, error.what()};
} catch (...) {
  return {ErrorCode::Internal, "something was thrown that is no std::exception"};
}

void Retries::log(const Error& fault) const {
  log_warning("recovering from a device fault (retry {} of {}): {}", used_, limit_, fault.what());
}

void DeviceHealth::strike(std::uint32_t limit) {
  ++faults_;
  successes_in_a_row_ = 0;
  if (++faults_in_a_row_ >= limit) keeps_failing_ = true;
}

void DeviceHealth::report_success() {
  faults_in_a_row_ = 0;
  keeps_failing_ = false;
  if (++successes_in_a_row_ >= kSuccessesForTrust) last_rest_ = {};
}

std::chrono::milliseconds DeviceHealth::take_rest() {
  if (!keeps_failing_) return {};
  ++rests_;
  return last_rest_ = std::clamp(last_rest_ * 2, kShortestRest, kLongestRest);
}

void rest_alone(DeviceHealth& health) {
  std::this_thread::sleep_for(std::min(health.take_rest(), kLongestRestAlone));
}

void deploy_with_retries(DeviceIo& device, std::uint32_t retries,
                         const std::function<void()>& deploy) {
  DeviceOwnership& ownership = device.ownership();
  const std::lock_guard turn(ownership.turn);
  retry_faults(device.capabilities(), retries, [&](const DeviceHealth& health) {
    // There is no Runtime yet that could recover.
    if (health.faults() > 0) {
      ++ownership.deployment;
      device.reset();
    }
    deploy();
  });
}

void run_with_retries(Runtime& runtime, std::uint32_t retries, const std::function<void()>& work) {
  const auto turn = runtime.hold();
  retry_faults(runtime.capabilities(), retries, [&](const DeviceHealth& health) {
    if (runtime.breakdown() || health.keeps_failing()) runtime.recover();
    work();
  });
}

}  // namespace calrt
