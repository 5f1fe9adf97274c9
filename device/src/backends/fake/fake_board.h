#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <vector>

#include "backends/fake/byte_formula.h"
#include "backends/fake/lazy_memory.h"
#include "backends/fake/reply_matcher.h"
#include "backends/fake/timeline.h"
#include "backends/simulated/simulated_device.h"
#include "calrt/device/fake.h"

namespace calrt {

/// The fake device's far side: what its jobs compute, how long they take and how they fail.
class FakeBoard final : public SimulatedDevice {
 public:
  explicit FakeBoard(FakeOptions options);

  const FakeOptions& options() const { return options_; }
  Timeline& timeline() { return timeline_; }
  std::uint64_t job_count() const { return job_count_; }

  /// Works on the jobs in flight until `end` at most, in time that would be spent asleep.
  void work_ahead(Timeline::Clock::time_point end);

 private:
  /// What a KV row's history comes to after one of its tokens.
  struct Digest {
    std::uint32_t hash = 0;
    ReplyMatcher::State script = ReplyMatcher::kStart;
  };

  struct History {
    std::vector<Token> tokens;
    std::vector<Digest> digests;
  };

  /// What is to become of the job in a slot.
  struct Fate {
    Timeline::Clock::time_point end;
    std::optional<FakeFault::Kind> fault;
    const SimulatedJob* ahead = nullptr;  ///< The job, while work_ahead() may do its formula.
    ByteFormula formula;
  };

  void on_forget() override;
  void on_load(GraphId id, const GraphDescription& graph) override;
  void on_submit(const SimulatedJob& job) override;
  void run(const SimulatedJob& job, Deadline deadline) override;
  void fetch(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override;
  void store(DeviceAddress to, std::span<const std::byte> bytes) override;

  void await_end(const Fate& fate, Deadline deadline);
  void compute(const SimulatedJob& job, bool nan);
  void extend_history(const RowWork& work, std::uint32_t context_length);
  void run_formula(const SimulatedJob& job, bool nan);
  void run_logits_function(const SimulatedJob& job);
  void run_other_graph(const SimulatedJob& job);
  FakeJob expose(const SimulatedJob& job);
  void fill_outputs(const SimulatedJob& job, int byte);
  LogitsSnapshot& snapshot_of(const SimulatedJob& job);

  FakeOptions options_;
  ReplyMatcher replies_;
  Timeline timeline_;
  std::atomic<std::uint64_t> job_count_ = 0;
  std::array<Fate, 2> fates_;  ///< By slot.

  LazyMemory lazy_{memory()};
  std::deque<std::array<LogitsSnapshot, 2>> snapshots_;  ///< By graph and slot.
  std::vector<History> histories_;                       ///< By KV row.
  std::vector<std::byte> discarded_;
};

}  // namespace calrt
