#include "calrt/llm/generator.h"

#include <algorithm>

#include "generation/completion.h"
#include "generation/drafter.h"
#include "generation/prefix_reuse.h"
#include "support/fail.h"
#include "support/retry_policy.h"
#include "support/text.h"

namespace calrt {
namespace {

void check_can_speculate(const Executor& executor) {
  const ModelPlan& plan = executor.plan();
  std::vector<std::string> lacks;
  if (plan.prefill_chunk < 2 || !plan.prefill.contract.logits.row_per_token ||
      !ModelLimits::of(executor).gives_logits) {
    lacks.emplace_back(
        "a prefill graph with a row of logits per token (tiled, or \"row_per_token\")");
  }
  if (!executor.can_rewind()) lacks.emplace_back("a rewindable KV (\"rewindable_kv\")");
  if (lacks.empty()) return;
  fail(ErrorCode::Unsupported,
       "speculation needs what this package lacks: {}; turn it off, or say in calrt.json what the "
       "package has",
       join(lacks, " and "));
}

ModelLimits limits_for(const Executor& executor, const GeneratorOptions& options) {
  ModelLimits limits = ModelLimits::of(executor);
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
        completion_(std::move(request), limits_for(executor_, options_), generator.tokenizer_) {}

  GenerationResult finish() {
    const auto device_time_before = executor_.runtime().stats().device_time();
    while (!completion_.finished()) {
      try {
        attempt();
      } catch (const Error& error) {
        forget_kv();
        if (!is_worth_retrying(error.code()) || stats().retries >= options_.retries) throw;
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
    if (!callbacks_.is_cancelled || !callbacks_.is_cancelled()) return false;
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
    if (completion_.samples_on_host()) {
      const LogitsView logits = step.logits(result);
      if (callbacks_.on_logits) callbacks_.on_logits(logits);
    }
    const auto begin = Trace::Clock::now();
    const Piece* piece = completion_.advance(step, result);
    executor_.runtime().trace_host("sample", begin);
    stream(piece);
    return !completion_.finished();
  }

  void stream(const Piece* piece) {
    if (piece != nullptr && callbacks_.on_piece) callbacks_.on_piece(*piece);
  }

  Executor& executor_;
  const GeneratorOptions& options_;
  std::vector<Token>& cached_;
  const GenerationCallbacks& callbacks_;
  Completion completion_;
  Drafter drafter_;
  std::vector<Token> job_tokens_;
};

Generator::Generator(Executor& executor, std::optional<Tokenizer> tokenizer,
                     GeneratorOptions options)
    : executor_(executor), tokenizer_(std::move(tokenizer)), options_(options) {
  if (options.speculate > 0) check_can_speculate(executor);
}

Generator::~Generator() { executor_.reset_sequence(options_.sequence); }

GenerationResult Generator::generate(GenerationRequest request,
                                     const GenerationCallbacks& callbacks) {
  return Run(*this, std::move(request), callbacks).finish();
}

}  // namespace calrt
