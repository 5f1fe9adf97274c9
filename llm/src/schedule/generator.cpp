#include "calrt/llm/generator.h"

#include <utility>

#include "schedule/scheduler.h"
#include "schedule/warming.h"
#include "support/fail.h"
#include "support/wait_watch.h"
#include "text/chat/chat_forecast.h"

namespace calrt {
namespace {

/// Asks a caller's is_cancelled in places that cannot throw. An exception counts as a yes.
class Cancellation {
 public:
  explicit Cancellation(const std::function<bool()>& is_cancelled) : is_cancelled_(is_cancelled) {}

  bool is_requested() noexcept {
    if (requested_at_ || !is_cancelled_) return requested_at_.has_value();
    try {
      if (!is_cancelled_()) return false;
    } catch (...) {
      thrown_ = std::current_exception();
    }
    requested_at_ = std::chrono::steady_clock::now();
    return true;
  }

  bool has_run_out_of_grace() {
    return is_requested() && std::chrono::steady_clock::now() - *requested_at_ >= kStopGrace;
  }

  void rethrow() const {
    if (thrown_) std::rethrow_exception(thrown_);
  }

 private:
  const std::function<bool()>& is_cancelled_;
  std::optional<std::chrono::steady_clock::time_point> requested_at_;
  std::exception_ptr thrown_;
};

class CallbackTask final : public Task {
 public:
  CallbackTask(Completion work, std::uint32_t retry_limit, const GenerationCallbacks& callbacks)
      : Task(std::move(work), retry_limit),
        cancellation(callbacks.is_cancelled),
        callbacks_(callbacks) {}

  bool is_cancelled() noexcept override { return cancellation.is_requested(); }
  bool wants_logits() const override { return static_cast<bool>(callbacks_.on_logits); }
  void on_logits(const LogitsView& logits) override { callbacks_.on_logits(logits); }
  void on_piece(const Piece& piece) override {
    if (callbacks_.on_piece) callbacks_.on_piece(piece);
  }

  Cancellation cancellation;

 private:
  const GenerationCallbacks& callbacks_;
};

void recover_for(Task& task, Scheduler& scheduler, const DeviceCapabilities& device) {
  rest_alone(scheduler.health());
  if (scheduler.recover() || task.is_cancelled()) return;
  const Error& fault = *scheduler.last_fault();
  if (!is_worth_retrying(fault.code()) || !task.retries.spend(device)) throw Error(fault);
  ++task.completion.stats().retries;
  task.retries.log(fault);
}

void run_until_it_departs(Task& task, Scheduler& scheduler) {
  scheduler.departures().clear();
  scheduler.admit(task, 0);
  while (scheduler.step()) {
  }
  const Departure& departure = scheduler.departures().front();
  if (departure.has_failed()) std::rethrow_exception(departure.cause);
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

  // For warming: first the last turn, and then what is left to prefill after it.
  std::shared_ptr<const ChatForecast> forecast;
  ChatMessage reply;
  std::vector<Token> next_prompt;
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
  auto forecast = request.forecast;
  CallbackTask task(Completion(std::move(request), parts_->limits, parts_->tokenizer),
                    parts_->retries, callbacks);
  parts_->forecast.reset();
  parts_->next_prompt.clear();
  const auto turn = parts_->executor.runtime().hold([&task] { return task.is_cancelled(); });
  const WaitWatch watch([&task] { return task.cancellation.has_run_out_of_grace(); });
  const DeviceCapabilities& device = parts_->executor.runtime().capabilities();
  // Each generation starts with a clean record.
  scheduler.health().report_success();
  while (!task.completion.finished() && !task.is_cancelled()) {
    scheduler.needs_recovery() ? recover_for(task, scheduler, device)
                               : run_until_it_departs(task, scheduler);
  }
  task.cancellation.rethrow();
  task.cancel();
  GenerationResult result = task.completion.take_result();
  if (forecast && can_warm(device)) {
    parts_->forecast = std::move(forecast);
    parts_->reply = result.message;
  }
  return result;
}

std::uint32_t Generator::warm_ahead(const std::function<bool()>& is_cancelled) {
  Scheduler& scheduler = parts_->scheduler;
  if (const auto forecast = std::exchange(parts_->forecast, nullptr)) {
    parts_->next_prompt = forecast->next_prompt(std::move(parts_->reply));
    if (leads_to(scheduler.cached(0), parts_->next_prompt)) parts_->next_prompt.clear();
  }
  const auto task = make_warming(parts_->next_prompt, parts_->executor);
  if (!task || (is_cancelled && is_cancelled())) return 0;

  const auto turn = parts_->executor.runtime().hold([] { return true; });
  if (!turn) return 0;
  scheduler.departures().clear();
  scheduler.admit(*task, 0);
  const std::size_t kept = scheduler.cached(0).size();
  Cancellation cancellation(is_cancelled);
  while (scheduler.step()) {
    if (!scheduler.is_free(0) && cancellation.is_requested()) scheduler.withdraw(0);
  }
  cancellation.rethrow();
  const std::size_t reached = scheduler.cached(0).size();
  if (reached == parts_->next_prompt.size() || reached == 0) parts_->next_prompt.clear();
  return static_cast<std::uint32_t>(reached - std::min(kept, reached));
}

}  // namespace calrt
