#pragma once

#include <functional>
#include <span>
#include <vector>

#include "backends/reference/transformer.h"
#include "backends/simulated/simulated_job.h"

namespace calrt {

/// The logits that a finished job has not computed yet. A prefill graph has a row for each token,
/// a host mostly reads one row of the prompt's last job, and the rest would be a quarter of the
/// work.
class OwedLogits {
 public:
  using Writer =
      std::function<void(const SimulatedJob&, std::uint32_t row, std::span<const float>)>;

  /// `model` must outlive it.
  OwedLogits(Transformer& model, Writer write) : model_(model), write_(std::move(write)) {}

  /// `states` are those after the last layer, one for each of the job's tokens. What was owed to
  /// the same tensor is forgotten.
  void owe(const SimulatedJob& job, std::span<const float> states);

  /// Writes every row that a transfer of `size` bytes would touch.
  void settle(DeviceAddress at, std::uint64_t size, Stride stride = {});
  /// For before the weights change.
  void settle_all();

 private:
  struct Row {
    std::uint32_t number;
    std::size_t state;  ///< Where in Debt::states.
  };
  struct Debt {
    SimulatedJob job;  ///< Only its graph and slot.
    DeviceAddress tensor;
    std::vector<Row> rows;
    Floats states;
  };

  void pay(Debt& debt, std::size_t first);

  Transformer& model_;
  Writer write_;
  std::vector<Debt> debts_;
  Floats gathered_;
};

}  // namespace calrt
