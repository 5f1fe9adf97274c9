#include "calrt/llm/engine.h"

#include <algorithm>
#include <future>
#include <thread>

#include "engine/device_worker.h"
#include "support/fail.h"
#include "support/log.h"

namespace calrt {
namespace {

/// A device that can give up a wait has done so by then.
constexpr auto kStopPatience = kStopGrace + std::chrono::seconds(1);

/// About a job's time, and far above what a usual constraint takes for a token.
constexpr std::chrono::milliseconds kConstraintPatience{10};

}  // namespace

struct Engine::Parts {
  struct WorkerThread {
    std::future<void> done;
    std::thread thread;
  };

  Parts() = default;
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { stop(); }

  void start(const std::shared_ptr<DeviceWorker>& worker) {
    // The thread shares its worker, since it may outlive the Engine.
    std::packaged_task<void()> body([worker] { worker->run(); });
    threads.push_back({body.get_future(), std::thread(std::move(body))});
  }

  void stop() {
    const std::lock_guard lock(stopping);
    if (threads.empty()) return;
    dispatcher->stop();
    const auto deadline = std::chrono::steady_clock::now() + kStopPatience;
    for (std::size_t device = 0; device < threads.size(); ++device) {
      if (threads[device].done.wait_until(deadline) == std::future_status::ready) {
        threads[device].thread.join();
        continue;
      }
      log_warning("device {} does not return from a call; its thread is left behind", device);
      dispatcher->abandon(device);
      threads[device].thread.detach();
    }
    threads.clear();
  }

  ModelPlan plan;
  ModelLimits limits;
  std::optional<Tokenizer> tokenizer;
  std::uint32_t retries = 0;
  std::shared_ptr<Dispatcher> dispatcher;
  std::mutex stopping;
  std::vector<WorkerThread> threads;
};

Engine::Engine(const Calbin& package, std::vector<std::shared_ptr<DeviceIo>> devices,
               std::optional<Tokenizer> tokenizer, const EngineOptions& options)
    : parts_(std::make_unique<Parts>()) {
  if (devices.empty()) fail(ErrorCode::InvalidArgument, "an Engine needs at least one device");
  parts_->tokenizer = std::move(tokenizer);
  parts_->retries = options.retries;
  parts_->plan = runnable_plan(package, options.executor.overrides);
  for (const auto& device : devices) {
    if (!device) fail(ErrorCode::InvalidArgument, "the device is null; open one first");
    const auto is_the_same = [&](const std::shared_ptr<DeviceIo>& other) {
      return other && &other->ownership() == &device->ownership();
    };
    if (std::ranges::count_if(devices, is_the_same) > 1) {
      fail(ErrorCode::InvalidArgument, "a device is given twice; open each one once");
    }
    const auto limits = ModelLimits::of(parts_->plan, device->capabilities(), options.speculate);
    if (&device == devices.data() || limits.context_length < parts_->limits.context_length) {
      parts_->limits = limits;
    }
  }
  // A late token changes which requests share a job.
  if (std::ranges::none_of(devices,
                           [](const auto& each) { return each->capabilities().repeatable; })) {
    parts_->limits.constraint_patience = kConstraintPatience;
  }

  parts_->dispatcher = std::make_shared<Dispatcher>(options.max_queued, parts_->plan.prefill_chunk);
  std::vector<std::shared_ptr<DeviceWorker>> workers;
  for (const auto& device : devices) {
    deploy_with_retries(*device, options.retries, [&] {
      workers.push_back(std::make_shared<DeviceWorker>(Executor(package, device, options.executor),
                                                       parts_->dispatcher, options));
    });
  }
  parts_->threads.reserve(workers.size());
  for (const auto& worker : workers) parts_->start(worker);
}

Engine::Engine(Engine&&) noexcept = default;
Engine& Engine::operator=(Engine&&) noexcept = default;
Engine::~Engine() = default;

Stream Engine::submit_with(GenerationRequest request, StreamCallbacks callbacks) {
  auto forecast = request.forecast;
  auto state = std::make_shared<EngineRequest>(
      Completion(std::move(request), parts_->limits, parts_->tokenizer), std::move(forecast),
      parts_->retries, parts_->dispatcher, std::move(callbacks));
  parts_->dispatcher->enqueue(state);
  return Stream(std::move(state));
}

void Engine::stop() { parts_->stop(); }
EngineStatus Engine::status() const { return parts_->dispatcher->status(); }
const ModelPlan& Engine::plan() const { return parts_->plan; }
std::uint32_t Engine::context_length() const { return parts_->limits.context_length; }

}  // namespace calrt
