#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "calrt/llm/logits.h"
#include "calrt/llm/model_plan.h"
#include "calrt/runtime.h"

namespace calrt {

/// The caller's name for a sequence. A sequence takes a KV row with its first tokens, and keeps it
/// until reset_sequence(). Code that shares an Executor takes its names from new_sequence().
using SequenceId = std::uint64_t;

enum class Phase : std::uint8_t { Prefill, Decode };

/// New tokens for a sequence, with everything stated so that it can be checked.
struct ForwardRequest {
  SequenceId sequence = 0;
  Phase phase = Phase::Prefill;   ///< Decode takes exactly one token.
  std::uint32_t past_length = 0;  ///< Must equal Executor::length().
  std::span<const Token> tokens;
  std::span<const std::uint32_t>
      positions;  ///< One for each token; they go to the device as given.
};

/// One sequence's part in a decode job.
struct DecodeToken {
  SequenceId sequence = 0;
  Token token = 0;
  float temperature = 0;   ///< For a graph that samples on the device.
  bool has_result = true;  ///< False for a token of a prompt, after which nothing is read.
};

struct ExecutorOptions {
  Settings overrides;  ///< They win over the package's calrt.json.
  RuntimeOptions runtime;
};

class StepResults;

/// A submitted job and the results that were asked of it. They are read from the device when first
/// used, or just before a later job would overwrite them, and last as long as the Step. Dropping a
/// Step does not stop its job.
class Step {
 public:
  Step(Step&&) noexcept;
  Step& operator=(Step&&) noexcept;
  ~Step();

  /// Whether the job is known to have failed. It does not ask the device.
  bool has_failed() const;

  /// Each of these waits for the job, and throws if it failed.
  void wait() const;
  /// Unsupported if the graph has no logits output.
  LogitsView logits(std::size_t result = 0) const;
  /// Unsupported unless the graph samples on the device.
  Token sampled_token(std::size_t result = 0) const;

 private:
  friend class ExecutorState;
  explicit Step(std::shared_ptr<StepResults> results);

  std::shared_ptr<StepResults> results_;
};

class ExecutorState;

/// Runs a package as a language model: it gives sequences their KV rows, cuts prompts into chunks,
/// and keeps both task slots busy. One thread at a time may use an Executor and its Steps.
///
/// A call that is rejected changes nothing. A device failure may surface in any call that waits,
/// even one about another sequence. The sequences whose jobs failed then throw SequenceLost until
/// they are reset. If the device broke down, or another Runtime took it, all do.
class Executor {
 public:
  /// Plans the package and deploys it. BadPackage if it is no language model, breaks the contract
  /// or does not state its vocabulary.
  Executor(Calbin package, std::shared_ptr<DeviceIo> device, ExecutorOptions options = {});
  Executor(Executor&&) noexcept;
  Executor& operator=(Executor&&) noexcept;
  ~Executor();

  /// A name that this Executor has not given out before, and that no sequence has.
  SequenceId new_sequence();

  /// Appends any number of tokens to a sequence and returns the logits that follow the last. The
  /// view is valid until its slot is used again: through one more job, and no further.
  LogitsView forward(const ForwardRequest& request);

  /// The same, with positions that count on from the sequence's length.
  LogitsView forward(SequenceId sequence, std::span<const Token> tokens);

  /// Starts one job on at most plan().prefill_chunk tokens, and does not wait for it. Its results
  /// follow the last `results` tokens, in order. More than one needs a row of logits per token.
  Step begin_prefill(SequenceId sequence, std::span<const Token> tokens, std::uint32_t results = 1,
                     float temperature = 0);

  /// Starts one job on a token for each of some sequences. Its results are in the batch's order.
  Step begin_decode(std::span<const DecodeToken> batch);

  /// Forgets all but a sequence's first `length` tokens. Unsupported unless can_rewind(), or
  /// `length` is 0 or the whole length.
  void rewind(SequenceId sequence, std::uint32_t length);

  /// Frees a sequence's KV row, if it has one.
  void reset_sequence(SequenceId sequence) noexcept;

  /// The tokens submitted for a sequence; 0 if it is unknown or lost.
  std::uint32_t length(SequenceId sequence) const;
  bool is_lost(SequenceId sequence) const;

  /// False once the device has broken down, until recover().
  bool ready() const;
  /// Resets or reopens the device and deploys again. Every sequence is then lost.
  void recover();

  /// A JSON object: ready, reason, device, plan, host_pipeline_ready, hardware_submission_ready,
  /// context_length, kv_rows and sequences.
  std::string status() const;

  const ModelPlan& plan() const;
  /// These three are the plan's, except on a device that keeps no KV. There each job carries the
  /// whole history, so one sequence runs at a time and its context is one prefill chunk.
  std::uint32_t context_length() const;
  std::uint32_t kv_rows() const;
  bool can_rewind() const;

  /// For statistics, and for jobs on the package's other graphs once all Steps are read.
  Runtime& runtime();
  const Runtime& runtime() const;

 private:
  friend class SequenceLease;
  std::unique_ptr<ExecutorState> state_;
};

}  // namespace calrt
