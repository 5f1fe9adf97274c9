#include "runtime/device_queue.h"

#include <algorithm>
#include <thread>

#include "support/fail.h"
#include "support/timeout.h"

namespace calrt {
namespace {

/// Under half of the slowest deployment that a board's users have reported.
constexpr std::uint64_t kSlowDeployBytesPerMs = 50'000;
constexpr std::chrono::seconds kSlowTokenAhead{1};

}  // namespace

DeviceQueue::DeviceQueue(std::shared_ptr<DeviceIo> device, const RuntimeOptions& options)
    : device_(std::move(device)),
      options_(options),
      trace_(options.trace ? options.trace : Trace::from_environment()) {
  if (!device_) fail(ErrorCode::InvalidArgument, "the device is null; open one first");
  ownership_ = &device_->ownership();
  if (options.job_timeout.count() <= 0) {
    fail(ErrorCode::InvalidArgument, "job_timeout is {} ms; it must be positive",
         options.job_timeout.count());
  }
  if (trace_) traced_device_ = trace_->add_device(capabilities().name);
  flying_.reserve(2);
}

void DeviceQueue::require_working() const {
  if (breakdown_) {
    fail(breakdown_->code(), "the device needs recover() after this failure: {}",
         breakdown_->what());
  }
}

std::unique_lock<std::recursive_mutex> DeviceQueue::hold_unless(
    const std::function<bool()>& gives_up) const {
  std::unique_lock turn(ownership_->turn, std::defer_lock);
  while (!turn.try_lock() && !gives_up()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return turn;
}

void DeviceQueue::notice_if_taken() {
  if (flying_.empty() || !is_taken()) return;
  fail_jobs(Error(ErrorCode::DeviceFailed,
                  "another Runtime took the device before the job was done; submit it again"));
}

void DeviceQueue::take() {
  notice_if_taken();
  deployment_ = ++ownership_->deployment;
  next_slot_ = Slot::Ping;
}

template <typename Call>
void DeviceQueue::call(const Call& work, std::initializer_list<ErrorCode> harmless) {
  require_working();
  try {
    work();
  } catch (const Error& error) {
    if (std::ranges::count(harmless, error.code()) == 0) break_down(error);
    throw;
  } catch (const std::exception& error) {
    break_down(Error(ErrorCode::Internal, error.what()));
    throw Error(*breakdown_);
  }
}

template <typename Call>
void DeviceQueue::transfer(std::string_view name, TransferStats& stats, std::uint64_t bytes,
                           const Call& work) {
  if (bytes == 0) return;
  const auto begin = Clock::now();
  call(work);
  const auto end = Clock::now();
  ++stats.transfers;
  stats.bytes += bytes;
  stats.time += end - begin;
  trace(Trace::Lane::Link, name, begin, end, bytes);
}

void DeviceQueue::fail_jobs(const Error& error) {
  if (flying_.empty()) return;
  *outcomes_ = {error, flying_.front().serial};
  flying_.clear();
  outcomes_ = std::make_shared<JobOutcomes>();
}

void DeviceQueue::break_down(const Error& error) {
  breakdown_ = error;
  fail_jobs(error);
}

void DeviceQueue::deploy(std::string_view what, const std::function<void(DeviceIo&)>& work) {
  const auto begin = Clock::now();
  call([&] { work(*device_); });
  const auto end = Clock::now();
  stats_.deploy_time += end - begin;
  trace(Trace::Lane::Link, what, begin, end);
}

void DeviceQueue::reset() {
  fail_jobs(Error(ErrorCode::DeviceFailed, "the device was reset before the job was done"));
  breakdown_.reset();
  take();
  deploy("reset", [](DeviceIo& device) { device.reset(); });
}

void DeviceQueue::write(DeviceAddress to, std::span<const std::byte> bytes) {
  transfer("write", stats_.written, bytes.size(), [&] { device_->write(to, bytes); });
}

void DeviceQueue::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  transfer("read", stats_.read, bytes.size(), [&] { device_->read(from, bytes, stride); });
}

void DeviceQueue::copy(DeviceAddress from, DeviceAddress to, std::uint64_t size) {
  transfer("copy", stats_.copied, size, [&] { device_->copy(from, to, size); });
}

void DeviceQueue::reset_row(std::uint32_t row) {
  call([&] { device_->reset_row(row); });
}

void DeviceQueue::expect_greedy(std::uint32_t tokens) {
  call([&] { device_->expect_greedy(tokens); });
  tokens_ahead_ = tokens;
}

std::optional<JobTiming> DeviceQueue::job_timing() {
  const auto turn = hold();
  if (is_taken()) return std::nullopt;
  wait_for_all();
  std::optional<JobTiming> timing;
  call([&] { timing = device_->job_timing(bounded_timeout(job_timeout())); });
  return timing;
}

std::chrono::milliseconds DeviceQueue::job_timeout() const {
  if (!capabilities().deploys_each_job || options_.fixed_timeout ||
      options_.job_timeout != RuntimeOptions().job_timeout) {
    return options_.job_timeout;
  }
  return options_.job_timeout + std::chrono::milliseconds(weight_bytes_ / kSlowDeployBytesPerMs) +
         tokens_ahead_ * kSlowTokenAhead;
}

void DeviceQueue::probe(DeviceAddress at) {
  std::byte ignored{};
  call([&] { device_->read(at, {&ignored, 1}); });
}

void DeviceQueue::make_room(const Footprint& footprint) {
  std::uint64_t last_in_the_way = 0;
  for (const FlyingJob& job : flying_) {
    if (!options_.overlap || job.slot == next_slot_ || job.footprint->overlaps(footprint)) {
      last_in_the_way = job.serial;
    }
  }
  wait_through(last_in_the_way);
}

std::uint64_t DeviceQueue::submit(GraphId graph, std::string_view name, const Footprint& footprint,
                                  std::span<const CsrValue> csrs) {
  const auto begin = Clock::now();
  JobId id = 0;
  // ContextFull is how a device that runs ahead turns down a job past what it knows.
  call([&] { id = device_->submit(graph, next_slot_, csrs); },
       {ErrorCode::DeviceRefused, ErrorCode::ContextFull});
  const auto end = Clock::now();
  flying_.push_back({++last_serial_, id, next_slot_, name, &footprint, begin});
  next_slot_ = next_slot_ == Slot::Ping ? Slot::Pong : Slot::Ping;
  ++stats_.jobs;
  stats_.job_time += end - begin;
  trace(Trace::Lane::Host, "submit", begin, end);
  return last_serial_;
}

void DeviceQueue::wait_through(std::uint64_t serial,
                               std::optional<std::chrono::milliseconds> timeout) {
  const auto allowed = bounded_timeout(timeout.value_or(job_timeout()));
  // One at a time, since a device does not say which of several jobs failed.
  while (!flying_.empty() && flying_.front().serial <= serial) {
    const FlyingJob job = flying_.front();
    const auto begin = Clock::now();
    try {
      call([&] { device_->wait(job.id, allowed); }, {ErrorCode::DeviceFailed});
    } catch (const Error& error) {
      fail_jobs(error);
      stats_.job_time += Clock::now() - begin;
      trace_host("failed wait", begin);
      throw;
    }
    const auto end = Clock::now();
    flying_.erase(flying_.begin());
    stats_.job_time += end - begin;
    trace(Trace::Lane::Host, "wait", begin, end);
    const auto started = std::max(job.submitted, last_job_end_);
    stats_.busy_time += end - started;
    trace(job.slot == Slot::Ping ? Trace::Lane::Ping : Trace::Lane::Pong, job.name, started, end);
    last_job_end_ = end;
  }
}

void DeviceQueue::trace_host(std::string_view name, Clock::time_point begin) {
  if (trace_) trace(Trace::Lane::Host, name, begin, Clock::now());
}

void DeviceQueue::trace(Trace::Lane lane, std::string_view name, Clock::time_point begin,
                        Clock::time_point end, std::uint64_t bytes) {
  if (trace_) trace_->add_span(traced_device_, lane, name, begin, end, bytes);
}

}  // namespace calrt
