#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "calrt/frames.h"

namespace calrt {

struct ChainStage {
  Calbin package;
  std::string submodel;
  std::vector<CsrValue> csrs;
};

/// Times are totals over the stage's jobs. Transfers may overlap jobs.
struct StageReport {
  std::string package;  ///< Its folder.
  std::string submodel;
  std::uint64_t frames = 0;
  std::chrono::nanoseconds deploy_time{};
  std::chrono::nanoseconds write_time{};
  std::chrono::nanoseconds job_time{};
  std::chrono::nanoseconds read_time{};
  /// `job_time` is a whole run's time less that of a run which only deploys. What was taken off is
  /// in `deploy_time`.
  bool job_time_by_subtraction = false;
  /// From the first frame's inputs to the last one's outputs, with the caller's work on them.
  std::chrono::nanoseconds wall_time{};
  std::uint64_t differing_runs = 0;  ///< See FrameStream.
  RuntimeStats stats;
};

struct ChainRun {
  std::uint64_t frames = 1;
  /// Fills the first stage's next inputs, which are zeros.
  std::function<void(TensorList& inputs)> fill;
  /// Is given the last stage's outputs, in order.
  std::function<void(const TensorList& outputs)> take;
  /// Told of each frame that a stage has done. It may throw to stop the work.
  std::function<void(std::size_t stage, std::uint64_t done)> progress;
  /// `inputs` are the first stage's and `outputs` the last's. CSRs go in each ChainStage.
  FrameOptions options;
  RuntimeOptions runtime;
};

/// Packages, each of which takes the outputs of the one before: by name if every input has an
/// output of its name, and otherwise in order.
///
/// Two packages cannot stay on a board together, so a stage does all frames before the next is
/// deployed. Between stages they wait in a file below $TMPDIR, unless they are few.
class Chain {
 public:
  /// Checks every package, BadPackage for an error finding, and that each stage's outputs are what
  /// the next one takes, BadInput if not. One stage is a chain too.
  explicit Chain(std::vector<ChainStage> stages);

  const std::vector<ChainStage>& stages() const { return stages_; }

  /// Deploys each package once, faults apart. An output that is all NaN is logged as a warning.
  std::vector<StageReport> run(const std::shared_ptr<DeviceIo>& device, const ChainRun& work) const;

 private:
  /// The outputs of a stage that the next one's inputs take, in the order of those.
  struct Handover {
    std::vector<std::string> outputs;
    std::uint64_t frame_bytes = 0;
  };

  std::vector<ChainStage> stages_;
  std::vector<Handover> handovers_;
};

}  // namespace calrt
