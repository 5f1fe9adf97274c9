#pragma once

#include <array>
#include <optional>
#include <vector>

#include "calrt/llm/executor.h"
#include "executor/device_limits.h"
#include "executor/job_draft.h"
#include "executor/kv_rows.h"
#include "executor/step_results.h"

namespace calrt {

/// An Executor's insides. The public calls are the Executor's, with the same contracts.
class ExecutorState {
 public:
  ExecutorState(Calbin package, std::shared_ptr<DeviceIo> device, ExecutorOptions options);

  /// Empty `positions` count on from the sequence's length.
  LogitsView forward(SequenceId sequence, std::span<const Token> tokens,
                     std::span<const std::uint32_t> positions, std::optional<std::uint32_t> past);
  Step begin_prefill(SequenceId sequence, std::span<const Token> tokens, std::uint32_t results,
                     float temperature);
  Step begin_decode(std::span<const DecodeToken> batch);
  Step follow_ahead(SequenceId sequence, Token token);
  void rewind(SequenceId sequence, std::uint32_t length);

  const ModelPlan& plan() const { return plan_; }
  Runtime& runtime() { return runtime_; }
  KvRows& rows() { return rows_; }
  bool can_rewind() const { return can_rewind_on(plan_, runtime_.capabilities()); }
  std::uint32_t context_length() const { return context_length_on(plan_, runtime_.capabilities()); }

 private:
  /// One job's worth of a sequence's new tokens.
  struct Chunk {
    std::span<const Token> tokens;
    std::span<const std::uint32_t> positions;  ///< Empty to count on.
    std::uint32_t results = 0;
    float temperature = 0;
  };

  /// The row that can take `tokens`, without claiming it. Throws if there is none.
  KvRow& admit(SequenceId sequence, std::span<const Token> tokens,
               std::span<KvRow* const> taken = {});
  Step begin_chunk(SequenceId sequence, KvRow& row, const Chunk& chunk);
  /// Submits a chunk that follows `past_length` tokens in `row`.
  Step submit_chunk(KvRow& row, std::uint32_t past_length, const Chunk& chunk);
  void clear_on_device(KvRow& row);
  /// Submits the draft, and returns a Step with no results yet.
  Step submit_draft(bool is_batch);

  ModelPlan plan_;
  Runtime runtime_;
  bool keeps_kv_;
  const Submodel& prefill_graph_;
  const Submodel& decode_graph_;
  KvRows rows_;
  JobDraft draft_;
  BufferPool pool_;
  std::vector<std::shared_ptr<StepResults>> steps_;
  std::vector<KvRow*> batch_rows_;  ///< Scratch for begin_decode().
  /// For each slot, the step whose logits forward() last returned.
  std::array<std::optional<Step>, 2> forwarded_;
};

}  // namespace calrt
