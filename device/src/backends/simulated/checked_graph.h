#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "backends/simulated/device_memory.h"
#include "calrt/device_io.h"

namespace calrt {

inline constexpr std::size_t kMaxLoadedGraphs = 4096;
inline constexpr std::size_t kMaxSimulatedKvRows = 1U << 16;
inline constexpr std::uint32_t kMaxJobTokens = 1U << 20;
/// Of one graph's tensors together, leaving out the logits, which no job has to fill.
inline constexpr std::uint64_t kMaxSimulatedTensorBytes = 1ULL << 32;

/// A graph whose description is consistent, so that no job on it can reach outside its tensors.
class CheckedGraph {
 public:
  /// DeviceRefused if it is not.
  CheckedGraph(GraphDescription description, const DeviceMemory& memory);

  const GraphDescription& description() const { return description_; }

  /// A tensor that overlaps `range` in `slot`, or null.
  const Tensor* tensor_in(Slot slot, std::uint32_t chip, AddressRange range) const;

  /// DeviceRefused unless the slot has a command stream.
  void check_stream(Slot slot) const;

  /// Sets the registers for a job. DeviceRefused for one that is undeclared or given twice.
  void set_registers(std::span<const CsrValue> csrs);
  std::uint32_t register_at(std::uint64_t offset) const;

 private:
  struct Register {
    std::uint64_t offset = 0;
    std::uint32_t value = 0;
    bool is_set = false;
  };

  void place_tensors(const DeviceMemory& memory);
  void declare_registers();
  void check_row_registers() const;
  const Tensor& tensor(std::size_t index) const;
  /// registers_.size() if there is none.
  std::size_t find_register(std::uint64_t offset) const;

  GraphDescription description_;
  /// For each slot, the tensors that have any bytes, in address order. Inputs count first.
  std::array<std::vector<std::size_t>, 2> by_address_;
  std::vector<Register> registers_;  ///< In offset order.
};

}  // namespace calrt
