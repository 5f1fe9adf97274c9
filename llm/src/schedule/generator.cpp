#include "calrt/llm/generator.h"

#include <algorithm>

#include "executor/device_limits.h"
#include "schedule/completion.h"
#include "schedule/drafter.h"
#include "schedule/prefix_reuse.h"
#include "support/fail.h"
#include "support/retry_policy.h"
#include "text/text.h"

namespace calrt {
namespace {

void check_can_speculate(const ModelPlan& plan, const DeviceCapabilities& device) {
  std::vector<std::string> lacks;
  if (plan.prefill_chunk < 2 || !plan.prefill.contract.logits.row_per_token ||
      !ModelLimits::of(plan, device).gives_logits) {
    lacks.emplace_back(
        "a prefill graph with a row of logits per token (tiled, or \"row_per_token\")");
  }
  if (!can_rewind_on(plan, device)) lacks.emplace_back("a rewindable KV (\"rewindable_kv\")");
  if (lacks.empty()) return;
  fail(ErrorCode::Unsupported,
       "speculation needs what this package lacks: {}; turn it off, or say in calrt.json what the "
       "package has",
       join(lacks, " and "));
}

ModelLimits limits_for(const ModelPlan& plan, const DeviceCapabilities& device,
                       const GeneratorOptions& options) {
  ModelLimits limits = ModelLimits::of(plan, device);
  // A device samples only a job's last token, which cannot verify a draft.
  if (options.speculate > 0) limits.samples_on_device = false;
  return limits;
}

}  // namespace

/// One call of generate().
class Generator::Run {
 public:
  Run(Generator& generator, GenerationRequest request, const GenerationCallbacks& callbacks)
      : executor_(generator.executor_),
        options_(generator.options_),
        cached_(generator.cached_),
        callbacks_(callbacks),
        limits_(limits_for(executor_.plan(), executor_.runtime().capabilities(), options_)),
        completion_(std::move(request), limits_, generator.tokenizer_) {}

  GenerationResult finish() {
    const auto device_time_before = executor_.runtime().stats().device_time();
    while (!completion_.finished()) {
      try {
        attempt();
      } catch (const Error& error) {
        forget_kv();
        if (has_callback_thrown_ || !is_worth_retrying(error.code()) ||
            stats().retries >= options_.retries)
          throw;
        log_retry(error, ++stats().retries, options_.retries);
      } catch (...) {
        forget_kv();
        throw;
      }
    }
    stats().device_time = executor_.runtime().stats().device_time() - device_time_before;
    return completion_.take_result();
  }

 private:
  GenerationStats& stats() { return completion_.stats(); }

  /// A callback's exception is never retried, even if it is some device's error.
  template <typename Callback, typename... Args>
  auto call_back(const Callback& callback, const Args&... args) {
    try {
      return callback(args...);
    } catch (...) {
      has_callback_thrown_ = true;
      throw;
    }
  }

  void forget_kv() {
    executor_.reset_sequence(options_.sequence);
    cached_.clear();
  }

  void attempt() {
    if (stop_if_cancelled()) return;
    // One failed job needs only its row emptied, which spares deploying the weights again.
    if (!executor_.ready() || stats().retries > 1) executor_.recover();
    reuse_prefix();
    const std::size_t chunk = executor_.plan().prefill_chunk;
    std::optional<Step> unread;
    while (!completion_.finished() && !stop_if_cancelled()) {
      const auto pending = completion_.history().subspan(cached_.size());
      if (pending.size() > chunk) {
        unread = submit(pending.first(chunk), 0);
      } else {
        unread.reset();
        sample_after(pending);
      }
    }
    if (unread) unread->wait();
  }

  bool stop_if_cancelled() {
    if (!callbacks_.is_cancelled || !call_back(callbacks_.is_cancelled)) return false;
    stream(completion_.cancel());
    return true;
  }

  void reuse_prefix() {
    if (executor_.is_lost(options_.sequence) ||
        executor_.length(options_.sequence) != cached_.size()) {
      forget_kv();
    }
    keep(plan_prefix_reuse(cached_, completion_.history(), executor_.can_rewind()).kept);
    if (stats().sampled_tokens == 0)
      stats().cached_tokens = static_cast<std::uint32_t>(cached_.size());
  }

  void keep(std::size_t length) {
    executor_.rewind(options_.sequence, static_cast<std::uint32_t>(length));
    cached_.resize(length);
  }

  Step submit(std::span<const Token> tokens, std::size_t results) {
    Step step = executor_.begin_prefill(
        options_.sequence, tokens, static_cast<std::uint32_t>(results), completion_.temperature());
    cached_.insert(cached_.end(), tokens.begin(), tokens.end());
    return step;
  }

  /// Runs the end of the history, with a draft if there is one, and takes all the tokens it gives.
  void sample_after(std::span<const Token> pending) {
    const bool is_decoding = stats().sampled_tokens > 0;
    job_tokens_.assign(pending.begin(), pending.end());
    if (is_decoding && options_.speculate > 0) {
      drafter_.draft(completion_.history(),
                     std::min<std::size_t>({options_.speculate, completion_.remaining() - 1,
                                            executor_.plan().prefill_chunk - pending.size()}),
                     job_tokens_);
    }
    const auto draft = std::span<const Token>(job_tokens_).subspan(pending.size());
    const Step step = submit(job_tokens_, draft.size() + 1);
    if (is_decoding) ++stats().decode_jobs;
    step.wait();

    // Every token is sampled as it would be without a draft. The draft only decides whether the
    // logits for the one after it are there already.
    const std::size_t verified = completion_.history().size();
    std::size_t accepted = 0;
    while (take_token(step, accepted) && accepted < draft.size() &&
           completion_.history().back() == draft[accepted]) {
      ++accepted;
    }
    if (draft.empty()) return;
    keep(verified + accepted);
    drafter_.report(accepted);
    stats().drafted_tokens += draft.size();
    stats().accepted_tokens += accepted;
  }

  /// Returns whether more tokens are wanted.
  bool take_token(const Step& step, std::size_t result) {
    // Every read comes first, so that a replay shows no logits twice.
    completion_.fetch(step, result);
    if (callbacks_.on_logits && limits_.gives_logits) {
      call_back(callbacks_.on_logits, step.logits(result));
    }
    const auto begin = Trace::Clock::now();
    const Piece* piece = completion_.advance(step, result);
    executor_.runtime().trace_host("sample", begin);
    stream(piece);
    return !completion_.finished();
  }

  void stream(const Piece* piece) {
    if (piece != nullptr && callbacks_.on_piece) call_back(callbacks_.on_piece, *piece);
  }

  Executor& executor_;
  const GeneratorOptions& options_;
  std::vector<Token>& cached_;
  const GenerationCallbacks& callbacks_;
  ModelLimits limits_;
  Completion completion_;
  Drafter drafter_;
  std::vector<Token> job_tokens_;
  bool has_callback_thrown_ = false;
};

void check_generation(const ModelPlan& plan, const DeviceCapabilities& device,
                      const GenerationRequest& request, const std::optional<Tokenizer>& tokenizer,
                      const GeneratorOptions& options) {
  if (options.speculate > 0) check_can_speculate(plan, device);
  const Completion admitted(request, limits_for(plan, device, options), tokenizer);
}

Generator::Generator(Executor& executor, std::optional<Tokenizer> tokenizer,
                     GeneratorOptions options)
    : executor_(executor), tokenizer_(std::move(tokenizer)), options_(options) {
  if (options.speculate > 0)
    check_can_speculate(executor.plan(), executor.runtime().capabilities());
}

Generator::~Generator() { executor_.reset_sequence(options_.sequence); }

GenerationResult Generator::generate(GenerationRequest request,
                                     const GenerationCallbacks& callbacks) {
  return Run(*this, std::move(request), callbacks).finish();
}

}  // namespace calrt
