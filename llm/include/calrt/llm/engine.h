#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "calrt/error.h"
#include "calrt/llm/executor.h"
#include "calrt/llm/generation.h"
#include "calrt/llm/tokenizer.h"

namespace calrt {

struct EngineOptions {
  ExecutorOptions executor;  ///< For each device.
  /// How many requests may wait for a KV row. One more is QueueFull.
  std::uint32_t max_queued = 256;
  /// How many device faults in a row, with no token between them, a request outlives.
  std::uint32_t retries = 3;
  /// How often an idle device behind a link is asked whether it is still there; 0 for never.
  std::chrono::milliseconds probe_interval = std::chrono::seconds(2);
  /// The most tokens to draft for one job, as in GeneratorOptions.
  std::uint32_t speculate = 0;
  /// Whether an idle device prefills how a chat's next prompt will begin. It changes no token.
  bool warm_ahead = true;
};

struct KvRowStatus {
  bool running = false;
  /// A running request's prompt and its reply so far; otherwise what the KV row keeps for reuse.
  std::uint32_t tokens = 0;
};

struct DeviceStatus {
  std::string name;  ///< The back end's.
  bool hardware = false;
  bool ready = true;
  std::string reason;  ///< Why it is not ready.
  std::uint32_t kv_rows = 0;
  std::uint32_t running = 0;
  RuntimeStats stats;
  std::uint64_t faults = 0;  ///< Jobs, probes and recoveries that failed or gave no usable logit.
  std::uint64_t rests = 0;   ///< Times it was taken out of service because it kept failing.
  std::vector<KvRowStatus> rows;
  std::uint64_t generated_tokens = 0;  ///< Counted as they come.
  /// Why its last recovery failed, if waiting will not help: the package or the device has to be
  /// opened anew.
  std::optional<ErrorCode> final_fault;
};

/// One moment of an Engine. The totals are since it was made, and count a request when it ends.
struct EngineStatus {
  bool ready = true;  ///< Whether any device is.
  std::uint32_t queued = 0;
  std::uint32_t running = 0;
  std::uint64_t completed = 0;
  std::uint64_t cancelled = 0;
  std::uint64_t failed = 0;
  std::uint64_t rejected = 0;  ///< By a full queue.
  std::uint64_t prompt_tokens = 0;
  std::uint64_t cached_tokens = 0;
  std::uint64_t generated_tokens = 0;
  std::vector<DeviceStatus> devices;
  std::uint64_t drafted_tokens = 0;  ///< By speculation.
  std::uint64_t accepted_tokens = 0;
  std::uint64_t warmed_tokens = 0;  ///< Prefilled ahead, and counted at once.
  std::uint32_t warming = 0;        ///< The KV rows that still have some of that to come.
};

/// A JSON object with the counts of requests and tokens, and the state of each device.
std::string status_json(const EngineStatus& status);

/// Called on any thread, also inside submit_with() and after the Stream is gone. Each may be empty,
/// must return quickly, and must call neither the Engine nor a Stream.
struct StreamCallbacks {
  /// The Stream has a new piece, so that an event loop needs no thread to wait for one. Like
  /// `on_end`, it must not throw.
  std::function<void()> on_piece;
  std::function<void()> on_end;
  /// Sees the logits that a token is sampled from or scored by, and the index of the token that
  /// they follow. After a fault it may see an index again. An exception fails the request.
  std::function<void(std::uint32_t index, const LogitsView&)> on_logits;
};

class EngineRequest;

/// The result of one request, as it comes. The Engine keeps what has not been read, so a slow
/// reader holds nobody up. Any thread may call it, and it may outlive its Engine.
class Stream {
 public:
  Stream(Stream&&) noexcept = default;
  Stream& operator=(Stream&&) noexcept;
  /// Cancels the request.
  ~Stream();

  /// Waits for the next piece. Empty once there are no more; result() then says how it ended.
  std::optional<Piece> next();

  /// Waits for the end. Throws if the request failed.
  GenerationResult result() const;

  /// Each waits for at most `timeout`, and returns whether that call would now return at once.
  bool wait_for_next(std::chrono::milliseconds timeout) const;
  bool wait_for_result(std::chrono::milliseconds timeout) const;

  /// Ends the request as Cancelled: at once if it is queued, otherwise within two jobs.
  void cancel() const;

 private:
  friend class Engine;
  explicit Stream(std::shared_ptr<EngineRequest> request) : request_(std::move(request)) {}

  std::shared_ptr<EngineRequest> request_;
};

/// Serves requests from any thread on one or more devices, each driven by a thread of its own. It
/// batches decode steps across KV rows, interleaves prefill chunks with them, reuses the KV of
/// finished requests, and recovers from device faults. Each request gets the tokens that it would
/// get alone.
class Engine {
 public:
  /// Deploys the package on each device, and throws as Executor does. Without a tokenizer, results
  /// have ids and no text.
  Engine(const Calbin& package, std::vector<std::shared_ptr<DeviceIo>> devices,
         std::optional<Tokenizer> tokenizer = {}, const EngineOptions& options = {});
  Engine(Engine&&) noexcept;
  Engine& operator=(Engine&&) noexcept;
  /// Calls stop().
  ~Engine();

  /// Throws at once for a request that cannot be served, such as ContextFull, and QueueFull.
  Stream submit(GenerationRequest request) { return submit_with(std::move(request), {}); }
  Stream submit_with(GenerationRequest request, StreamCallbacks callbacks);

  /// Cancels every request, and all later ones. It gives the jobs in flight a few seconds to end.
  /// If a driver then still holds its thread, that thread is left to end by itself.
  void stop();

  /// Does not wait for any device.
  EngineStatus status() const;

  const ModelPlan& plan() const;
  /// The shortest of the devices' contexts.
  std::uint32_t context_length() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace calrt
