#include "calrt/llm/generator.h"

#include <thread>

#include "schedule/scheduler.h"
#include "support/fail.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

class CallbackTask final : public Task {
 public:
  CallbackTask(Completion work, std::uint32_t retry_limit, const GenerationCallbacks& callbacks)
      : Task(std::move(work), retry_limit), callbacks_(callbacks) {}

  bool is_cancelled() noexcept override {
    if (cancelled_at_ || !callbacks_.is_cancelled) return cancelled_at_.has_value();
    try {
      if (!callbacks_.is_cancelled()) return false;
    } catch (...) {
      thrown_ = std::current_exception();
    }
    cancelled_at_ = std::chrono::steady_clock::now();
    return true;
  }
  bool wants_logits() const override { return static_cast<bool>(callbacks_.on_logits); }
  void on_logits(const LogitsView& logits) override { callbacks_.on_logits(logits); }
  void on_piece(const Piece& piece) override {
    if (callbacks_.on_piece) callbacks_.on_piece(piece);
  }

  bool has_run_out_of_grace() {
    return is_cancelled() && std::chrono::steady_clock::now() - *cancelled_at_ >= kStopGrace;
  }

  /// The callback is asked in places that cannot throw.
  void rethrow_from_is_cancelled() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  const GenerationCallbacks& callbacks_;
  std::optional<std::chrono::steady_clock::time_point> cancelled_at_;
  std::exception_ptr thrown_;
};

void recover_for(Task& task, Scheduler& scheduler) {
  std::this_thread::sleep_for(std::min(scheduler.health().take_rest(), kLongestRestAlone));
  if (scheduler.recover() || task.is_cancelled()) return;
  const Error& fault = *scheduler.last_fault();
  if (!is_worth_retrying(fault.code()) || !task.retries.spend()) throw Error(fault);
  ++task.completion.stats().retries;
  task.retries.log(fault);
}

void run_until_it_departs(Task& task, Scheduler& scheduler) {
  scheduler.departures().clear();
  scheduler.admit(task, 0);
  while (scheduler.step()) {
  }
  const Departure& departure = scheduler.departures().front();
  if (departure.kind == Departure::Kind::Failed) std::rethrow_exception(departure.cause);
  if (departure.cause) task.retries.log(as_error(departure.cause));
}

}  // namespace

struct Generator::Parts {
  Parts(Executor& used, std::optional<Tokenizer> given, const GeneratorOptions& options)
      : executor(used),
        tokenizer(std::move(given)),
        retries(options.retries),
        limits(ModelLimits::of(used.plan(), used.runtime().capabilities(), options.speculate)),
        scheduler(used, {.first_sequence = options.sequence,
                         .speculate = options.speculate,
                         .token_forgives = false,
                         .clock = job_clock_for(used.runtime().capabilities())}) {}

  Executor& executor;
  std::optional<Tokenizer> tokenizer;
  std::uint32_t retries;
  ModelLimits limits;
  Scheduler scheduler;
};

void check_generation(const ModelPlan& plan, const DeviceCapabilities& device,
                      const GenerationRequest& request, const std::optional<Tokenizer>& tokenizer,
                      const GeneratorOptions& options) {
  const Completion admitted(request, ModelLimits::of(plan, device, options.speculate), tokenizer);
}

Generator::Generator(Executor& executor, std::optional<Tokenizer> tokenizer,
                     GeneratorOptions options)
    : parts_(std::make_unique<Parts>(executor, std::move(tokenizer), options)) {}

Generator::~Generator() = default;

GenerationResult Generator::generate(GenerationRequest request,
                                     const GenerationCallbacks& callbacks) {
  Scheduler& scheduler = parts_->scheduler;
  if (!scheduler.is_free(0)) {
    fail(ErrorCode::InvalidArgument,
         "generate() was called from its own callback; use a second Generator");
  }
  CallbackTask task(Completion(std::move(request), parts_->limits, parts_->tokenizer),
                    parts_->retries, callbacks);
  const auto turn = parts_->executor.runtime().hold();
  const WaitWatch watch([&task] { return task.has_run_out_of_grace(); });
  // Each generation starts with a clean record.
  scheduler.health().report_success();
  while (!task.completion.finished() && !task.is_cancelled()) {
    scheduler.needs_recovery() ? recover_for(task, scheduler)
                               : run_until_it_departs(task, scheduler);
  }
  task.rethrow_from_is_cancelled();
  task.cancel();
  return task.completion.take_result();
}

}  // namespace calrt
