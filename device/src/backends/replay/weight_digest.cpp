#include "backends/replay/weight_digest.h"

#include <xxhash.h>

#include <algorithm>

#include <fmt/format.h>

#include "support/copy_bytes.h"

namespace calrt {
namespace {

constexpr std::uint64_t kDigestBlockBytes = 4096;

std::uint64_t block_hash(std::uint64_t address, std::span<const std::byte> block) {
  return XXH3_64bits_withSeed(block.data(), block.size(), address);
}

}  // namespace

WeightDigest::WeightDigest(const PackageDescription& package) {
  for (const auto& [range, chips] : package.weights) {
    for (const std::uint32_t chip : chips_of(chips)) ranges_[chip].add(range);
  }
}

bool WeightDigest::is_weight(DeviceAddress where) const {
  const auto found = ranges_.find(where.chip);
  return found != ranges_.end() && found->second.first_inside({where.address, 1});
}

void WeightDigest::add(DeviceAddress to, std::span<const std::byte> bytes) {
  if (bytes.empty()) return;
  ChipSum& sum = sums_[to.chip];
  sum.size += bytes.size();
  size_ += bytes.size();
  for (std::uint64_t address = to.address; !bytes.empty();) {
    const std::uint64_t offset = address % kDigestBlockBytes;
    const std::uint64_t start = address - offset;
    const auto piece = bytes.first(std::min(bytes.size(), kDigestBlockBytes - offset));
    if (piece.size() == kDigestBlockBytes) {
      sum.hash += block_hash(start, piece);
    } else {
      PartialBlock& block = sum.partial[start];
      block.bytes.resize(kDigestBlockBytes);
      copy_bytes(piece, block.bytes.data() + offset);
      block.filled += piece.size();
      if (block.filled >= kDigestBlockBytes) {
        sum.hash += block_hash(start, block.bytes);
        sum.partial.erase(start);
      }
    }
    address += piece.size();
    bytes = bytes.subspan(piece.size());
  }
}

std::string WeightDigest::take() {
  std::string text(kWeightsCall);
  for (auto& [chip, sum] : sums_) {
    for (const auto& [start, block] : sum.partial) sum.hash += block_hash(start, block.bytes);
    text += fmt::format("\nchip {} size {} hash {:016x}", chip, sum.size, sum.hash);
  }
  sums_.clear();
  size_ = 0;
  return text;
}

}  // namespace calrt
