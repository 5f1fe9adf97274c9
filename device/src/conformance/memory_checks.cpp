#include <algorithm>
#include <array>

#include "conformance/check.h"
#include "conformance/session.h"
#include "text/text.h"

namespace calrt::conformance {
namespace {

constexpr std::uint64_t kMinScratchBytes = 64;
constexpr std::uint64_t kMaxScratchBytes = std::uint64_t{8} << 20;

/// The package's largest tensor, filled with a pattern, beside a copy of what it should hold. Other
/// reserved memory may belong to the graphs, so no check touches it.
struct ScratchTensor {
  explicit ScratchTensor(Session& owner) : session(owner) {
    std::uint64_t size = 0;
    for (const GraphDescription& graph : session.graphs()) {
      for (const auto* tensors : {&graph.inputs, &graph.outputs}) {
        for (const Tensor& tensor : *tensors) {
          if (tensor.byte_size <= size) continue;
          size = tensor.byte_size;
          base = address_of(graph, tensor, Slot::Ping);
        }
      }
    }
    skip_unless(size >= kMinScratchBytes, "the package has no tensor large enough to try it on");
    content = pattern(std::min(size, kMaxScratchBytes), size);
    session.device().write(base, content);
  }

  DeviceAddress at(std::uint64_t offset) const { return {base.chip, base.address + offset}; }

  void verify(std::string_view what) {
    expect_same_bytes(session.read(base, content.size()), content, what);
  }

  /// The same addresses on a chiplet where no weights lie there.
  DeviceAddress twin() const {
    ChipMask chips = session.description().chips;
    chips.reset(base.chip);
    for (const WeightRange& weights : session.description().weights) {
      if (weights.range.overlaps({base.address, content.size()})) chips &= ~weights.chips;
    }
    skip_unless(chips.any(), "the package has no second chiplet with room to try it on");
    return {chips_of(chips).back(), base.address};
  }

  Session& session;
  DeviceAddress base;
  Bytes content;
};

void check_round_trip(Session& session) {
  ScratchTensor scratch(session);
  scratch.verify("a whole tensor, read back");
  // Around a word, a USB packet, a page and a 16-bit length.
  for (const std::size_t size : {1, 3, 7, 511, 512, 513, 4095, 4097, 65537}) {
    const std::size_t offset = size % 13 + 1;
    if (offset + size > scratch.content.size()) break;
    Bytes bytes = pattern(size, size);
    session.device().write(scratch.at(offset), bytes);
    std::ranges::copy(bytes, &scratch.content[offset]);
    // This shows a device that sends the buffer only later.
    std::ranges::fill(bytes, std::byte{0});
    const std::string what = fmt::format("{} written at offset {}", count_of(size, "byte"), offset);
    expect_same_bytes(session.read(scratch.at(offset), size),
                      std::span(scratch.content).subspan(offset, size), what);
    scratch.verify("the tensor around " + what);
  }
}

void check_chiplets(Session& session) {
  ScratchTensor scratch(session);
  const DeviceAddress twin = scratch.twin();
  const Bytes other = pattern(scratch.content.size(), 1);
  session.device().write(twin, other);
  scratch.verify(fmt::format("chiplet {} after a write to {}", scratch.base.chip, twin.chip));
  expect_same_bytes(session.read(twin, other.size()), other, "the second chiplet");
}

void check_strided_read(Session& session) {
  skip_unless(session.capabilities().strided_read, "the device has no strided reads");
  ScratchTensor scratch(session);
  constexpr std::size_t kOffset = 5;
  for (const Stride stride : {Stride{kTileRowBytes, kTileBytes}, Stride{3, 7}, Stride{8, 8}}) {
    const std::size_t runs =
        std::min<std::size_t>((scratch.content.size() - kOffset) / stride.step, 999);
    if (runs == 0) continue;
    for (const std::size_t size : {runs * stride.run, runs * stride.run - 1}) {
      Bytes expected(size);
      for (std::size_t i = 0; i < size; ++i) {
        expected[i] = scratch.content[kOffset + i / stride.run * stride.step + i % stride.run];
      }
      expect_same_bytes(session.read(scratch.at(kOffset), size, stride), expected,
                        fmt::format("{} bytes out of every {}", stride.run, stride.step));
    }
  }
}

void check_copy(Session& session) {
  skip_unless(session.capabilities().copy, "the device cannot copy");
  ScratchTensor scratch(session);
  const std::size_t half = scratch.content.size() / 2;
  const auto copy = [&](std::size_t from, std::size_t to, std::size_t size) {
    session.device().copy(scratch.at(from), scratch.at(to), size);
    std::copy_n(&scratch.content[from], size, &scratch.content[to]);
    scratch.verify(fmt::format("a copy of {} bytes from offset {} to {}", size, from, to));
  };
  copy(1, half + 3, half - 7);
  copy(half, 2, 5);
}

void check_copy_across(Session& session) {
  skip_unless(session.capabilities().copy, "the device cannot copy");
  ScratchTensor scratch(session);
  const DeviceAddress twin = scratch.twin();
  const std::size_t size = scratch.content.size();
  session.device().write(twin, pattern(size, 2));
  session.device().copy(scratch.base, twin, size);
  expect_same_bytes(session.read(twin, size), scratch.content, "a copy to another chiplet");
}

constexpr std::array kMemoryChecks{
    Check{"memory", "writes of any size and alignment read back, and change nothing else",
          check_round_trip},
    Check{"chiplets", "each chiplet has its own memory", check_chiplets},
    Check{"strided-read", "strides gather the right bytes, with a partial last run too",
          check_strided_read},
    Check{"copy", "a copy moves its bytes and no others", check_copy},
    Check{"copy-across", "a copy reaches another chiplet", check_copy_across},
};

}  // namespace

std::span<const Check> memory_checks() { return kMemoryChecks; }

}  // namespace calrt::conformance
