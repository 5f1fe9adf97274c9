#pragma once

#include <chrono>
#include <cstdint>

namespace calrt {

/// Tensor traffic in one direction.
struct TransferStats {
  std::uint64_t transfers = 0;
  std::uint64_t bytes = 0;
  std::chrono::nanoseconds time{};
};

/// Totals since a Runtime was made.
struct RuntimeStats {
  std::uint64_t jobs = 0;            ///< Submitted.
  std::uint64_t recoveries = 0;      ///< Times the device was reset and deployed to again.
  std::uint64_t bytes_deployed = 0;  ///< Of weights, once for each chiplet that received them.
  std::uint64_t program_bytes = 0;   ///< Of images and streams.
  std::chrono::nanoseconds deploy_time{};
  TransferStats written;
  TransferStats read;
  TransferStats copied;                 ///< Within the device.
  std::chrono::nanoseconds job_time{};  ///< Spent submitting jobs and waiting for them.
  /// The device memory that the weights and the loaded graphs' tensors take, on all chiplets.
  std::uint64_t device_memory = 0;
  /// With a job in flight: from its submit, or the end of the one before, until the host saw it
  /// end.
  std::chrono::nanoseconds busy_time{};

  /// The time that the host spent inside the device's calls, deployment apart.
  std::chrono::nanoseconds device_time() const {
    return job_time + written.time + read.time + copied.time;
  }
};

/// The most memory, in bytes, that this process has had resident.
std::uint64_t peak_host_memory();

}  // namespace calrt
