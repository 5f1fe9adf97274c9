#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "calrt/device/fake.h"
#include "harness/check.h"

// A host written by hand, so that the fake is tested with no loader, plan or runtime before it.
namespace calrt::test {

using Bytes = std::vector<std::byte>;
using Tokens = std::vector<Token>;

inline constexpr std::uint32_t kVocabulary = 50;
inline constexpr std::uint32_t kContext = 64;
inline constexpr std::uint32_t kChunk = 20;
inline constexpr AddressRange kDram{0xC0000000, 12'860'067'840};
inline constexpr AddressRange kWeights{kDram.address, 100};
inline constexpr DeviceAddress kSpare{0, 0xD0000000};  ///< Reserved, and used by no graph.
inline constexpr std::chrono::milliseconds kPatient = std::chrono::minutes(1);

/// Two chiplets with weights on each.
PackageDescription small_package();

/// A graph with three KV rows, whose tensors share no address with another phase's.
GraphDescription language_graph(GraphPhase phase, bool tiled = false,
                                DataType type = DataType::Bf16, std::uint32_t width = kVocabulary);

/// `graph`, with a temperature input and a token output of `type` added.
GraphDescription with_sampling(GraphDescription graph, DataType type);

/// "blend": inputs of 8 and 4 bytes, outputs of 6 and 10.
GraphDescription plain_graph();

/// A KV row's part in a job. Positions count on from `past` unless they are given.
struct Feed {
  std::uint32_t row = 0;
  std::uint32_t past = 0;
  Tokens tokens;
  std::vector<std::uint32_t> positions;
};

/// A device with small_package() and some graphs deployed.
struct Rig {
  Rig(std::shared_ptr<DeviceIo> io, std::vector<GraphDescription> descriptions);
  /// Graph 0 is for prefill and graph 1 for decode.
  explicit Rig(std::shared_ptr<DeviceIo> io = std::make_shared<FakeDevice>());
  explicit Rig(FakeOptions options) : Rig(std::make_shared<FakeDevice>(std::move(options))) {}
  explicit Rig(GraphDescription graph, FakeOptions options = {})
      : Rig(std::make_shared<FakeDevice>(std::move(options)), {std::move(graph)}) {}

  void deploy();
  /// Writes the inputs and gives the registers.
  std::vector<CsrValue> stage(GraphId graph, Slot slot, const std::vector<Feed>& feeds);
  JobId submit(GraphId graph, Slot slot, const std::vector<Feed>& feeds);
  /// Submits to ping and waits.
  void run(GraphId graph, const std::vector<Feed>& feeds);

  Bytes read(DeviceAddress from, std::size_t size, Stride stride = {});
  Bytes read(const Tensor& tensor, Slot slot = Slot::Ping);
  /// Decoded here, from the whole output, by the documented element index.
  std::vector<float> logits(GraphId graph, std::uint32_t row = 0, Slot slot = Slot::Ping);
  Token best(GraphId graph, std::uint32_t row = 0, Slot slot = Slot::Ping);
  /// Prefills row 0 from empty, then decodes greedily.
  Tokens generate(const Tokens& prompt, std::size_t count);
  FakeDevice& fake() const { return dynamic_cast<FakeDevice&>(*device); }

  std::shared_ptr<DeviceIo> device;
  std::vector<GraphDescription> graphs;
};

inline DeviceAddress address_of(const Tensor& tensor, Slot slot = Slot::Ping) {
  return {0, tensor.range(slot).address};
}

/// 1, 2, 3 and so on.
Bytes counting_bytes(std::size_t size);

}  // namespace calrt::test
