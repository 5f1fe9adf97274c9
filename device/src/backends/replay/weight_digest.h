#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "calrt/description.h"
#include "memory/range_set.h"

namespace calrt {

/// Starts the text of any run of writes to weights, and is all of it if one of them failed.
inline constexpr std::string_view kWeightsCall = "weights";

/// Sums up a run of writes to weights, whatever their sizes and their order: a chiplet's hash is
/// the sum of the hashes of its aligned blocks, each seeded with its address.
class WeightDigest {
 public:
  WeightDigest() = default;
  explicit WeightDigest(const PackageDescription& package);

  bool is_weight(DeviceAddress where) const;
  void add(DeviceAddress to, std::span<const std::byte> bytes);
  /// The bytes added since take().
  std::uint64_t size() const { return size_; }
  /// The call text for what was added. The digest is empty afterwards.
  std::string take();

 private:
  struct PartialBlock {
    std::vector<std::byte> bytes;
    std::uint64_t filled = 0;
  };
  struct ChipSum {
    std::uint64_t size = 0;
    std::uint64_t hash = 0;
    std::map<std::uint64_t, PartialBlock> partial;
  };

  std::map<std::uint32_t, RangeSet> ranges_;  ///< By chiplet.
  std::map<std::uint32_t, ChipSum> sums_;
  std::uint64_t size_ = 0;
};

}  // namespace calrt
