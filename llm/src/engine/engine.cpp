#include "calrt/llm/engine.h"

#include <algorithm>
#include <thread>

#include "engine/device_worker.h"
#include "support/fail.h"

namespace calrt {

struct Engine::Parts {
  Parts() = default;
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() {
    if (dispatcher) dispatcher->stop();
    for (std::thread& thread : threads) thread.join();
  }

  ModelPlan plan;
  ModelLimits limits;
  std::optional<Tokenizer> tokenizer;
  std::shared_ptr<Dispatcher> dispatcher;
  std::deque<DeviceWorker> workers;
  std::vector<std::thread> threads;
};

Engine::Engine(const Calbin& package, std::vector<std::shared_ptr<DeviceIo>> devices,
               std::optional<Tokenizer> tokenizer, const EngineOptions& options)
    : parts_(std::make_unique<Parts>()) {
  if (devices.empty()) fail(ErrorCode::InvalidArgument, "an Engine needs at least one device");
  for (const auto& device : devices) {
    if (std::ranges::count(devices, device) == 1) continue;
    fail(ErrorCode::InvalidArgument, "a device is given twice; open each one once");
  }
  parts_->tokenizer = std::move(tokenizer);
  parts_->plan = runnable_plan(package, options.executor.overrides);
  parts_->dispatcher = std::make_shared<Dispatcher>(options, parts_->plan.prefill_chunk);
  for (auto& device : devices) {
    Executor executor(package, std::move(device), options.executor);
    if (parts_->workers.empty() || executor.context_length() < parts_->limits.context_length) {
      parts_->limits = ModelLimits::of(executor.plan(), executor.runtime().capabilities());
    }
    parts_->workers.emplace_back(std::move(executor), *parts_->dispatcher, options);
  }
  for (DeviceWorker& worker : parts_->workers)
    parts_->threads.emplace_back([&worker] { worker.run(); });
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

Stream Engine::submit(GenerationRequest request) {
  auto state = std::make_shared<EngineRequest>(
      Completion(std::move(request), parts_->limits, parts_->tokenizer), parts_->dispatcher);
  parts_->dispatcher->enqueue(state);
  return Stream(std::move(state));
}

EngineStatus Engine::status() const { return parts_->dispatcher->status(); }
const ModelPlan& Engine::plan() const { return parts_->plan; }
std::uint32_t Engine::context_length() const { return parts_->limits.context_length; }

}  // namespace calrt
