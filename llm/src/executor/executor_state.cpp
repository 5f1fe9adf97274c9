#include "executor/executor_state.h"

#include <algorithm>

#include "plan/runnable.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

ModelPlan plan_with_warnings(const Calbin& package, const Settings& overrides) {
  PlanResult result = plan_model(package, overrides);
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::Warning) log_warning("{}", to_string(finding));
  }
  return require_runnable(std::move(result));
}

}  // namespace

ExecutorState::ExecutorState(Calbin package, std::shared_ptr<DeviceIo> device,
                             ExecutorOptions options)
    : plan_(plan_with_warnings(package, options.overrides)),
      runtime_(std::move(package), std::move(device), std::move(options.runtime)),
      keeps_kv_(runtime_.capabilities().keeps_kv),
      prefill_graph_(*runtime_.package().find_submodel(plan_.prefill.model)),
      decode_graph_(*runtime_.package().find_submodel(plan_.decode.model)),
      rows_(keeps_kv_ ? plan_.kv_rows : 1) {
  runtime_.load(plan_.prefill.model, plan_.prefill.contract);
  if (&decode_graph_ != &prefill_graph_) runtime_.load(plan_.decode.model, plan_.decode.contract);
}

KvRow& ExecutorState::admit(SequenceId sequence, std::span<const Token> tokens,
                            std::span<KvRow* const> taken) {
  if (const auto& breakdown = runtime_.breakdown()) {
    fail(breakdown->code(), "the executor needs recover() after this failure: {}",
         breakdown->what());
  }
  if (tokens.empty()) fail(ErrorCode::InvalidArgument, "there are no tokens; give at least one");
  const std::uint32_t vocabulary = *plan_.vocabulary_size;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    if (tokens[index] < vocabulary) continue;
    fail(ErrorCode::InvalidArgument, "token {} at index {} is outside the vocabulary of {}",
         tokens[index], index, vocabulary);
  }
  KvRow& row = rows_.row_for(sequence, taken);
  const std::uint32_t limit = keeps_kv_ ? plan_.maximum_sequence_length : plan_.prefill_chunk;
  if (row.length + tokens.size() > limit) {
    fail(ErrorCode::ContextFull,
         "sequence {} has {}, and {} more do not fit the context of {}{}; shorten or reset it",
         sequence, count_of(row.length, "token"), tokens.size(), limit,
         keeps_kv_ ? "" : " (one prefill chunk, since the device keeps no KV)");
  }
  return row;
}

LogitsView ExecutorState::forward(SequenceId sequence, std::span<const Token> tokens,
                                  std::span<const std::uint32_t> positions,
                                  std::optional<std::uint32_t> past) {
  const auto turn = runtime_.hold();
  KvRow& row = admit(sequence, tokens);
  if (past.value_or(row.length) != row.length) {
    fail(ErrorCode::InvalidArgument, "the past length is stated as {}, but sequence {} has {}",
         *past, sequence, count_of(row.length, "token"));
  }
  if (!plan_.gives_logits()) {
    fail(ErrorCode::Unsupported,
         "the package samples on the device and gives no logits; use a Generator, or "
         "Step::sampled_token()");
  }
  for (std::size_t done = 0;;) {
    const std::size_t count = std::min<std::size_t>(plan_.prefill_chunk, tokens.size() - done);
    const bool is_last = done + count == tokens.size();
    Step step =
        begin_chunk(sequence, row,
                    {.tokens = tokens.subspan(done, count),
                     .positions = positions.empty() ? positions : positions.subspan(done, count),
                     .results = is_last ? 1U : 0U});
    done += count;
    if (!is_last) continue;
    // The slot's last step goes first, so that its buffer serves again.
    std::optional<Step>& held = forwarded_[static_cast<int>(row.last_job->slot())];
    held = std::move(step);
    return held->logits();
  }
}

Step ExecutorState::begin_prefill(SequenceId sequence, std::span<const Token> tokens,
                                  std::uint32_t results, float temperature) {
  const auto turn = runtime_.hold();
  KvRow& row = admit(sequence, tokens);
  if (tokens.size() > plan_.prefill_chunk || results > tokens.size()) {
    fail(ErrorCode::InvalidArgument,
         "one prefill job takes at most {} and gives at most a result for each, not {} with {}",
         count_of(plan_.prefill_chunk, "token"), tokens.size(), count_of(results, "result"));
  }
  if (results > 1 && !plan_.prefill.contract.logits.row_per_token) {
    fail(ErrorCode::Unsupported, "{} gives logits only for its last token; ask for one result",
         quote(plan_.prefill.model));
  }
  return begin_chunk(sequence, row, {tokens, {}, results, temperature});
}

Step ExecutorState::begin_chunk(SequenceId sequence, KvRow& row, const Chunk& chunk) {
  const auto count = static_cast<std::uint32_t>(chunk.tokens.size());
  Chunk sent = chunk;
  if (!keeps_kv_) {
    row.tokens.resize(row.length);
    row.positions.resize(row.length);
    for (std::uint32_t index = 0; index < count; ++index) {
      row.tokens.push_back(chunk.tokens[index]);
      row.positions.push_back(chunk.positions.empty() ? row.length + index
                                                      : chunk.positions[index]);
    }
    sent.tokens = row.tokens;
    sent.positions = row.positions;
  }
  Step step = submit_chunk(row, keeps_kv_ ? row.length : 0, sent);
  row.extend(sequence, count, *step.results_->job());
  return step;
}

Step ExecutorState::follow_ahead(SequenceId sequence, Token token) {
  const auto turn = runtime_.hold();
  KvRow& row = rows_.row_for(sequence);
  Step step = submit_chunk(row, row.length, {.tokens = {&token, 1}, .results = 1});
  row.tokens.resize(row.length);
  row.positions.resize(row.length);
  row.tokens.push_back(token);
  row.positions.push_back(row.length);
  row.extend(sequence, 1, *step.results_->job());
  return step;
}

Step ExecutorState::submit_chunk(KvRow& row, std::uint32_t past_length, const Chunk& chunk) {
  const auto count = static_cast<std::uint32_t>(chunk.tokens.size());
  const bool decodes = count == 1 && (keeps_kv_ || past_length > 0);
  const LanguageContract& contract = decodes ? plan_.decode.contract : plan_.prefill.contract;
  const std::uint32_t first_word = decodes ? row.index : 0;
  draft_.begin(decodes ? decode_graph_ : prefill_graph_, contract, first_word, count);
  for (std::uint32_t index = 0; index < count; ++index) {
    draft_.put(first_word + index, chunk.tokens[index],
               chunk.positions.empty() ? past_length + index : chunk.positions[index]);
  }
  draft_.put_temperature(first_word, chunk.temperature);
  draft_.put_row(row.index, past_length, count);
  if (past_length == 0) clear_on_device(row);

  Step step = submit_draft(false);
  for (std::uint32_t seen = count - chunk.results + 1; seen <= count; ++seen) {
    step.results_->add(
        decodes ? contract.logits.decode_row(row.index) : contract.logits.prefill_row(seen),
        first_word);
  }
  return step;
}

Step ExecutorState::begin_decode(std::span<const DecodeToken> batch) {
  if (batch.empty()) fail(ErrorCode::InvalidArgument, "the batch is empty; give a token");
  const auto turn = runtime_.hold();
  batch_rows_.clear();
  for (const DecodeToken& entry : batch) {
    if (&*std::ranges::find(batch, entry.sequence, &DecodeToken::sequence) != &entry) {
      fail(ErrorCode::InvalidArgument,
           "sequence {} is in the batch twice; a decode job takes one token for each",
           entry.sequence);
    }
    batch_rows_.push_back(&admit(entry.sequence, {&entry.token, 1}, batch_rows_));
  }
  if (batch.size() == 1) {
    return begin_chunk(
        batch[0].sequence, *batch_rows_[0],
        {{&batch[0].token, 1}, {}, batch[0].has_result ? 1U : 0U, batch[0].temperature});
  }

  const auto [lowest, highest] = std::ranges::minmax(batch_rows_, {}, &KvRow::index);
  const LanguageContract& contract = plan_.decode.contract;
  draft_.begin(decode_graph_, contract, lowest->index, highest->index - lowest->index + 1);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    KvRow& row = *batch_rows_[index];
    draft_.put(row.index, batch[index].token, row.length);
    draft_.put_temperature(row.index, batch[index].temperature);
    draft_.put_row(row.index, row.length, 1);
    if (row.length == 0) clear_on_device(row);
  }
  Step step = submit_draft(true);
  for (std::size_t index = 0; index < batch.size(); ++index) {
    KvRow& row = *batch_rows_[index];
    row.extend(batch[index].sequence, 1, *step.results_->job());
    if (batch[index].has_result)
      step.results_->add(contract.logits.decode_row(row.index), row.index);
  }
  return step;
}

void ExecutorState::clear_on_device(KvRow& row) {
  if (!row.is_used || row.last_job->is_wiped()) return;
  if (!row.last_job->has_failed()) row.last_job->wait();
  runtime_.reset_row(row.index);
  row.is_used = false;
}

Step ExecutorState::submit_draft(bool is_batch) {
  std::shared_ptr<StepResults> idle;
  for (const auto& step : steps_) {
    const std::optional<Job>& job = step->job();
    if (!job) {
      idle = step;
    } else if (step->has_unread() && !job->has_failed() &&
               runtime_.would_overwrite(draft_.graph().name, *job)) {
      step->read_all();
    }
  }
  if (!idle) idle = steps_.emplace_back(std::make_shared<StepResults>(pool_));
  idle->begin(draft_.submit(runtime_), draft_.graph(), draft_.contract(),
              runtime_.capabilities().strided_read, is_batch);
  return Step(std::move(idle));
}

void ExecutorState::rewind(SequenceId sequence, std::uint32_t length) {
  if (rows_.find(sequence) == nullptr && length == 0) return;
  const std::uint32_t held = rows_.find(sequence) != nullptr ? rows_.row_for(sequence).length : 0;
  if (length > held) {
    fail(ErrorCode::InvalidArgument, "sequence {} has {}, so it cannot be rewound to {}", sequence,
         count_of(held, "token"), length);
  }
  if (length != 0 && length != held && !can_rewind()) {
    fail(ErrorCode::Unsupported,
         "the package's KV cannot be rewound; reset the sequence, or set \"rewindable_kv\" in "
         "calrt.json if every layer's can");
  }
  if (length == held) return;
  KvRow& row = *rows_.find(sequence);
  row.length = length;
  row.lease = nullptr;
}

}  // namespace calrt
