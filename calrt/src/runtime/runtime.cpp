#include "calrt/runtime.h"

#include <algorithm>

#include "runtime/runtime_state.h"

namespace calrt {

void Job::wait(std::optional<std::chrono::milliseconds> timeout) const {
  runtime_->wait(*this, timeout);
}

bool Job::has_failed() const {
  runtime_->queue().notice_if_taken();
  return outcomes_->has_failed(serial_);
}

bool Job::is_wiped() const { return !runtime_->queue().is_on_device(deployment_); }

TensorBuffer Job::read(std::string_view output) const { return runtime_->read(*this, output); }

void Job::read(std::string_view output, std::uint64_t offset, std::span<std::byte> bytes,
               Stride stride) const {
  runtime_->read(*this, output, offset, bytes, stride);
}

Runtime::Runtime(Calbin package, std::shared_ptr<DeviceIo> device, RuntimeOptions options)
    : state_(std::make_shared<RuntimeState>(std::move(package), std::move(device),
                                            std::move(options))) {}

const Calbin& Runtime::package() const { return state_->package(); }
const DeviceCapabilities& Runtime::capabilities() const { return state_->queue().capabilities(); }
const RuntimeStats& Runtime::stats() const { return state_->queue().stats(); }
const std::optional<Error>& Runtime::breakdown() const { return state_->queue().breakdown(); }

void Runtime::load(std::string_view submodel, std::optional<LanguageContract> language) {
  state_->load(submodel, std::move(language));
}

TensorBuffer Runtime::make_input(std::string_view submodel, std::string_view input) {
  const Submodel& graph = submodel_named(package(), submodel);
  TensorBuffer buffer = state_->make_buffer(graph, graph.inputs[input_named(graph, input)]);
  std::ranges::fill(buffer.bytes(), std::byte{});
  return buffer;
}

Job Runtime::submit(std::string_view submodel, std::span<const Input> inputs,
                    std::span<const CsrValue> csrs) {
  return state_->submit(submodel, inputs, csrs);
}

bool Runtime::would_overwrite(std::string_view submodel, const Job& job) const {
  return state_->would_overwrite(submodel, job);
}

void Runtime::reset_row(std::uint32_t row) { state_->reset_row(row); }

void Runtime::expect_greedy(std::uint32_t tokens) { state_->expect_greedy(tokens); }

std::optional<JobTiming> Runtime::job_timing() { return state_->queue().job_timing(); }

void Runtime::probe() { state_->probe(); }

void Runtime::recover() { state_->recover(); }

std::unique_lock<std::recursive_mutex> Runtime::hold(const std::function<bool()>& gives_up) const {
  return gives_up ? state_->queue().hold_unless(gives_up) : state_->queue().hold();
}

void Runtime::trace_host(std::string_view name, Trace::Clock::time_point begin) {
  state_->queue().trace_host(name, begin);
}

}  // namespace calrt
