#pragma once

#include <cstdint>
#include <vector>

#include "backends/simulated/checked_graph.h"
#include "backends/simulated/simulated_job.h"

namespace calrt {

/// The length of each KV row once all submitted jobs are done, and the rules for changing it.
class RowLengths {
 public:
  /// Makes sure that there are at least `count` rows.
  void provide(std::size_t count);

  /// Works out from the graph's registers which rows a language job serves, and gives it room for
  /// their tokens and positions. DeviceRefused if the registers disagree with the rows.
  void decode(const CheckedGraph& graph, const DeviceCapabilities& device, SimulatedJob& job) const;

  void advance(const SimulatedJob& job);
  /// The job's rows are unusable until they are reset.
  void lose(const SimulatedJob& job);
  void reset(std::uint32_t row);

 private:
  struct Row {
    std::uint32_t length = 0;
    bool lost = false;
  };

  void check_past(const GraphDescription& graph, std::uint32_t row, std::uint32_t past,
                  bool keeps_kv) const;

  std::vector<Row> rows_;
};

}  // namespace calrt
