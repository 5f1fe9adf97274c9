#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "calrt/runtime.h"

namespace calrt {

/// The inputs or the outputs of one job.
using TensorList = std::vector<TensorBuffer>;

struct FrameOptions {
  /// The order of a frame's inputs. Empty means the manifest's.
  std::vector<std::string> inputs;
  /// The outputs to read, in order. Nothing means all of them.
  std::optional<std::vector<std::string>> outputs;
  std::vector<CsrValue> csrs;
  std::uint32_t retries = 3;  ///< Of each job, after a device fault.
  /// Runs of each frame. The first gives its outputs, and the others are compared with those.
  std::uint32_t repeat = 1;
};

/// Runs a graph on one frame after another, and keeps the device as busy as the graph's addresses
/// allow. A job is in flight between the calls, so the caller's own work overlaps it.
///
///     while (there is more) {
///       TensorList inputs = stream.make_frame();
///       ...
///       if (auto outputs = stream.push(std::move(inputs))) use(*outputs);
///     }
///     if (auto outputs = stream.finish()) use(*outputs);
///
/// If anything else uses the device between two calls, the frame in flight is run again.
class FrameStream {
 public:
  /// `runtime` must outlive the object. InvalidArgument for a name that the package lacks.
  FrameStream(Runtime& runtime, std::string submodel, FrameOptions options = {});

  /// The names of the outputs that a frame has.
  const std::vector<std::string>& outputs() const { return outputs_; }

  /// Inputs of zeros.
  TensorList make_frame();

  /// Starts a frame, and returns the outputs of the one before it. A throw abandons both.
  std::optional<TensorList> push(TensorList inputs);

  /// The outputs of the last frame. The stream can then be used again.
  std::optional<TensorList> finish();

  /// With `repeat`: the runs so far whose outputs were not, bit for bit, those of the first.
  std::uint64_t differing_runs() const { return differing_runs_; }

 private:
  Job submit(const TensorList& inputs);
  /// Submits `next`, if there is one, and returns the outputs of the job that was in flight.
  std::optional<TensorList> advance(const TensorList* next);
  /// Of a frame's last run, gives the first run's outputs.
  std::optional<TensorList> settle(std::optional<TensorList> outputs);

  Runtime& runtime_;
  std::string submodel_;
  FrameOptions options_;
  std::vector<std::string> outputs_;
  TensorList inputs_;  ///< Of the job in flight, for a retry.
  std::optional<Job> job_;
  std::uint64_t jobs_seen_ = 0;
  TensorList first_run_;
  std::uint32_t runs_read_ = 0;
  std::uint64_t differing_runs_ = 0;
};

}  // namespace calrt
