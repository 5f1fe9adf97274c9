#pragma once

#include "calrt/device/conformance.h"
#include "calrt/error.h"

namespace calrt::conformance {

using Bytes = std::vector<std::byte>;

/// Bytes that are the same for a seed, and in which a shift or a swap shows.
Bytes pattern(std::size_t size, std::uint64_t seed);

void expect_same_bytes(std::span<const std::byte> actual, std::span<const std::byte> expected,
                       std::string_view what);

/// Fails the check unless `calls` throw an Error with that code.
void expect_error(ErrorCode code, std::string_view what, const std::function<void()>& calls);

struct Deployment {
  /// Graphs are loaded as not rewindable unless a check asks: otherwise a row that was never
  /// emptied would pass for one that is rewound to its start.
  bool rewindable = false;
  std::string fingerprint;
};

/// The device under test with the package on it.
class Session {
 public:
  Session(DeviceIo& device, const ConformancePackage& package, const ConformanceOptions& options);

  DeviceIo& device() { return device_; }
  const DeviceCapabilities& capabilities() const { return device_.capabilities(); }
  const ConformancePackage& package() const { return package_; }
  const ConformanceOptions& options() const { return options_; }
  const PackageDescription& description() const { return description_; }
  /// By GraphId: the language graphs, then one other graph if there is one.
  const std::vector<GraphDescription>& graphs() const { return graphs_; }

  /// Attaches, writes the weights if they are wanted, and loads the graphs. Returns what attach()
  /// did.
  bool deploy(const Deployment& deployment = {});
  /// The next prepare() must start over.
  void spoil() { spoiled_ = true; }
  /// Leaves the package deployed in the usual way, with no job in flight.
  void prepare();

  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs);
  void wait(JobId job) { device_.wait(job, options_.timeout); }
  Bytes read(DeviceAddress from, std::size_t size, Stride stride = {});

 private:
  void write_weights();

  DeviceIo& device_;
  const ConformancePackage& package_;
  const ConformanceOptions& options_;
  PackageDescription description_;
  std::vector<GraphDescription> graphs_;
  JobId jobs_ = 0;
  bool spoiled_ = false;
};

inline DeviceAddress address_of(const GraphDescription& graph, const Tensor& tensor, Slot slot,
                                std::uint64_t offset = 0) {
  return {graph.tensor_chip, tensor.range(slot).address + offset};
}

}  // namespace calrt::conformance
