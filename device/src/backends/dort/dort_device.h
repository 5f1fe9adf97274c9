#pragma once

#include <filesystem>

#include "backends/simulated/simulated_device.h"
#include "files/descriptor.h"

namespace calrt {

struct DortOptions {
  std::filesystem::path program;
  std::uint32_t index = 0;
  std::optional<std::filesystem::path> lock;  ///< Empty if the caller holds it.
  std::chrono::milliseconds lock_wait{0};
};

/// A board, through one run of the vendor's program for each job. Tensors live in host memory, and
/// pass to and from the program as files and arguments.
class DortDevice final : public SimulatedDevice {
 public:
  /// Asks the program for the board, and takes the board lock for as long as the device lasts.
  explicit DortDevice(DortOptions options);

 private:
  bool deploys_itself() const override { return true; }
  void on_load(GraphId id, const GraphDescription& graph) override;
  void on_submit(const SimulatedJob& job) override;
  void run(const SimulatedJob& job, Deadline deadline) override;

  std::span<std::byte> bytes_of(const SimulatedJob& job, const Tensor& tensor);

  DortOptions options_;
  Descriptor lock_;
};

}  // namespace calrt
