#pragma once

#include <array>
#include <map>

#include "backends/dort/shared_board.h"
#include "backends/dort/step_dumps.h"
#include "backends/simulated/simulated_device.h"

namespace calrt {

/// A board, through runs of the vendor's program. Tensors live in host memory, and pass to and from
/// the program as files and arguments. Each job is one run, but for a decode job that an earlier
/// run has already done.
class DortDevice final : public SimulatedDevice {
 public:
  explicit DortDevice(const DortOptions& options);

  void expect_greedy(std::uint32_t tokens) override { expected_ = tokens; }
  std::optional<JobTiming> job_timing(std::chrono::milliseconds timeout) override;

 private:
  /// The language jobs since the last that started from position 0.
  struct Sequence {
    const GraphDescription* prefill = nullptr;
    std::vector<Token> history;
    std::optional<StepDumps> dumps;
  };

  /// How a queued language job gets its logits.
  struct Course {
    std::uint32_t steps = 1;
    bool is_in_dumps = false;
  };

  struct GraphRuns {
    std::int64_t count = 0;
    std::chrono::nanoseconds time{};
    std::optional<std::chrono::nanoseconds> deploying;
  };

  bool deploys_itself() const override { return true; }
  void on_reset() override { board_.require_not_stopped(); }
  void on_forget() override;
  void on_load(GraphId id, const GraphDescription& graph) override;
  void on_submit(const SimulatedJob& job) override;
  void run(const SimulatedJob& job, Deadline deadline) override;

  Course plan_language_job(const SimulatedJob& job);
  bool follows_dumps(const SimulatedJob& job);
  std::uint32_t steps_for(const GraphDescription& prefill, std::size_t prompt,
                          std::uint32_t wanted) const;
  void run_language(const SimulatedJob& job, Deadline deadline);
  void run_raw(const SimulatedJob& job, Deadline deadline);
  /// Runs dort, which must leave all of `output` in the folder's `file`.
  void call(const GraphDescription& graph, std::vector<std::string> arguments,
            const std::shared_ptr<const RunFolder>& folder, const char* file, const Tensor& output,
            Deadline deadline);
  std::span<std::byte> bytes_of(const SimulatedJob& job, const Tensor& tensor);

  SharedBoard board_;
  std::uint32_t expected_ = 0;
  const GraphDescription* decode_ = nullptr;
  Sequence sequence_;
  JobId last_run_ = 0;
  std::array<Course, 2> courses_;  ///< By slot.
  std::map<std::string, GraphRuns> runs_;
};

}  // namespace calrt
