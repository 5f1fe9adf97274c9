#include "calrt/llm/executor.h"

#include "executor/executor_state.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

Executor::Executor(Calbin package, std::shared_ptr<DeviceIo> device, ExecutorOptions options)
    : state_(std::make_unique<ExecutorState>(std::move(package), std::move(device),
                                             std::move(options))) {}
Executor::Executor(Executor&&) noexcept = default;
Executor& Executor::operator=(Executor&&) noexcept = default;
Executor::~Executor() = default;

SequenceId Executor::new_sequence() { return state_->rows().new_sequence(); }

LogitsView Executor::forward(const ForwardRequest& request) {
  if (request.positions.size() != request.tokens.size()) {
    fail(ErrorCode::InvalidArgument, "there are {} for {}; give one for each",
         count_of(request.positions.size(), "position"), count_of(request.tokens.size(), "token"));
  }
  if (request.phase == Phase::Decode && request.tokens.size() > 1) {
    fail(ErrorCode::InvalidArgument, "a decode takes one token, not {}; use Phase::Prefill",
         request.tokens.size());
  }
  return state_->forward(request.sequence, request.tokens, request.positions, request.past_length);
}

LogitsView Executor::forward(SequenceId sequence, std::span<const Token> tokens) {
  return state_->forward(sequence, tokens, {}, std::nullopt);
}

Step Executor::begin_prefill(SequenceId sequence, std::span<const Token> tokens,
                             std::uint32_t results, float temperature) {
  return state_->begin_prefill(sequence, tokens, results, temperature);
}

Step Executor::begin_decode(std::span<const DecodeToken> batch) {
  return state_->begin_decode(batch);
}

void Executor::rewind(SequenceId sequence, std::uint32_t length) {
  state_->rewind(sequence, length);
}

void Executor::reset_sequence(SequenceId sequence) noexcept { state_->rows().release(sequence); }

std::uint32_t Executor::length(SequenceId sequence) const {
  const KvRow* row = state_->rows().find(sequence);
  return row == nullptr || is_lost(sequence) ? 0 : row->length;
}

bool Executor::is_lost(SequenceId sequence) const {
  const KvRow* row = state_->rows().find(sequence);
  return row != nullptr ? row->is_lost() || !ready() : state_->rows().is_evicted(sequence);
}

bool Executor::ready() const { return !runtime().breakdown(); }
void Executor::recover() { runtime().recover(); }

const ModelPlan& Executor::plan() const { return state_->plan(); }
std::uint32_t Executor::context_length() const { return state_->context_length(); }
std::uint32_t Executor::kv_rows() const {
  return static_cast<std::uint32_t>(state_->rows().all().size());
}
bool Executor::can_rewind() const { return state_->can_rewind(); }
Runtime& Executor::runtime() { return state_->runtime(); }
const Runtime& Executor::runtime() const { return state_->runtime(); }

}  // namespace calrt
