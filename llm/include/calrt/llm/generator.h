#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "calrt/llm/executor.h"
#include "calrt/llm/generation.h"
#include "calrt/llm/tokenizer.h"

namespace calrt {

struct GeneratorOptions {
  /// The executor's sequence that holds this generator's KV. If someone else is using it, the
  /// generator takes a new one. If no KV row is then free, it takes another generator's, or else
  /// this sequence's, which is then lost.
  SequenceId sequence = 0;
  /// How many times one generation recovers from a device fault, replays its tokens and goes on.
  std::uint32_t retries = 3;
  /// The most tokens to draft from the context and verify in one prefill job. The result is the
  /// same as with 0. It needs a row of logits per token and a rewindable KV. Jobs are timed, and
  /// there are drafts only while they save time.
  std::uint32_t speculate = 0;
};

/// Called on the generating thread. Each may be empty, and may throw to abandon the generation.
struct GenerationCallbacks {
  std::function<void(const Piece&)> on_piece;
  /// Asked between jobs, and during a long one. True ends the generation as Cancelled. A job that
  /// is still running two seconds later is given up, where the device allows that.
  std::function<bool()> is_cancelled;
  /// Sees the logits that each token is sampled from or scored by, if the graphs give logits.
  std::function<void(const LogitsView&)> on_logits;
};

/// Throws what a Generator would for a request or options that it cannot serve. It needs nothing
/// deployed, which can take minutes.
void check_generation(const ModelPlan& plan, const DeviceCapabilities& device,
                      const GenerationRequest& request,
                      const std::optional<Tokenizer>& tokenizer = {},
                      const GeneratorOptions& options = {});

/// Generates one result at a time on the calling thread. It keeps its KV between calls, and
/// prefills only the part of a prompt that is new.
class Generator {
 public:
  /// `executor` must outlive the Generator. Without a tokenizer, results have ids and no text.
  /// Unsupported if the package cannot speculate as asked.
  explicit Generator(Executor& executor, std::optional<Tokenizer> tokenizer = {},
                     GeneratorOptions options = {});
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  /// Frees its KV row.
  ~Generator();

  /// ContextFull for a prompt that leaves no room for a token. After any failure the next call
  /// gives what a new Generator would.
  GenerationResult generate(GenerationRequest request, const GenerationCallbacks& callbacks = {});

  /// Call it while the user reads. If the last request was a chat's, it prefills how the next
  /// prompt will begin, a job at a time until `is_cancelled`, and returns how many tokens that was.
  /// Another call goes on from there. It changes no token of any answer, and a device fault only
  /// ends it.
  std::uint32_t warm_ahead(const std::function<bool()>& is_cancelled = {});

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace calrt
