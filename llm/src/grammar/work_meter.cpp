#include "grammar/work_meter.h"

#include <pthread.h>

#include <algorithm>
#include <ctime>
#include <exception>
#include <new>
#include <system_error>
#include <utility>

#include "support/fail.h"
#include "support/seconds.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kChargesPerClockRead = 512;
constexpr int kShareOfLongWork = 16;
constexpr std::size_t kBytesPerUnitOfWork = 64;
/// A larger allocation is the history of the text growing, which is no measure of one step.
constexpr std::size_t kMostBytesAsWork = std::size_t{64} << 10;
/// Only what is touched takes memory, but all of it counts against a cap on address space.
constexpr std::size_t kLargeStackBytes = std::size_t{32} << 20;

thread_local WorkMeter* active_meter = nullptr;

std::chrono::nanoseconds thread_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

WorkMeter::WorkMeter(const WorkLimits& limits, std::function<void()> on_long_work)
    : limits_(limits), on_long_work_(std::move(on_long_work)) {
  if (active_meter == nullptr) active_meter = this;
}

WorkMeter::~WorkMeter() {
  if (active_meter == this) active_meter = nullptr;
}

WorkMeter::Pause::Pause() : paused_(std::exchange(active_meter, nullptr)) {}
WorkMeter::Pause::~Pause() { active_meter = paused_; }

WorkMeter::Step::Step(std::size_t most_work) : meter_(active_meter) {
  if (meter_ == nullptr) return;
  meter_->bytes_ = meter_->work_ = 0;
  meter_->most_work_ = most_work;
}

WorkMeter::Step::~Step() {
  if (meter_ == nullptr) return;
  meter_->bytes_ = 0;
  meter_->most_work_ = kAnyWork;
}

bool WorkMeter::has_run_out() const {
  return refusal_ || time_ > limits_.processor_time || bytes_ > limits_.allocated_bytes ||
         work_ > most_work_ ||
         (limits_.is_unwanted != nullptr && limits_.is_unwanted->load(std::memory_order_relaxed));
}

void WorkMeter::charge(std::size_t bytes) {
  WorkMeter* meter = active_meter;
  if (meter == nullptr) return;
  meter->bytes_ += bytes;
  meter->work_ += 1 + std::min(bytes, kMostBytesAsWork) / kBytesPerUnitOfWork;
  if (++meter->charges_ % kChargesPerClockRead == 0) {
    const auto now = thread_time();
    if (!meter->started_) meter->started_ = now;
    meter->time_ = now - *meter->started_;
  }
  const bool has_become_long =
      meter->on_long_work_ && (meter->time_ * kShareOfLongWork > meter->limits_.processor_time ||
                               meter->bytes_ > meter->limits_.allocated_bytes / kShareOfLongWork);
  if ((!has_become_long && !meter->has_run_out()) || std::uncaught_exceptions() > 0) return;
  check();
  const Pause unmetered;
  try {
    std::exchange(meter->on_long_work_, nullptr)();
  } catch (...) {
    meter->refusal_ = std::current_exception();
    throw;
  }
}

void WorkMeter::check() {
  const WorkMeter* meter = active_meter;
  if (meter == nullptr || !meter->has_run_out()) return;
  const WorkLimits& limits = meter->limits_;
  // The linker may have given the message's own code XGrammar's copy of a template.
  const Pause unmetered;
  if (meter->refusal_) std::rethrow_exception(meter->refusal_);
  fail(ErrorCode::LimitExceeded, "{} takes more than {}; make it simpler", limits.work,
       meter->time_ > limits.processor_time ? fmt::format("{} s", to_seconds(limits.processor_time))
                                            : format_bytes(limits.allocated_bytes));
}

void run_on_large_stack(const std::function<void()>& work) {
  struct Call {
    const std::function<void()>& work;
    std::exception_ptr thrown;
  } call{work, {}};
  const auto run = [](void* argument) -> void* {
    Call& given = *static_cast<Call*>(argument);
    try {
      given.work();
    } catch (...) {
      given.thrown = std::current_exception();
    }
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kLargeStackBytes);
  pthread_t thread{};
  const int failure = pthread_create(&thread, &attributes, run, &call);
  pthread_attr_destroy(&attributes);
  if (failure != 0) {
    fail(ErrorCode::Internal, "cannot start a thread to compile the constraint: {}",
         std::generic_category().message(failure));
  }
  pthread_join(thread, nullptr);
  if (call.thrown) std::rethrow_exception(call.thrown);
}

}  // namespace calrt

/// XGrammar's operator new; see cmake/xgrammar.
extern "C" void* calrt_metered_new(std::size_t bytes) {
  calrt::WorkMeter::charge(bytes);
  return ::operator new(bytes);
}
