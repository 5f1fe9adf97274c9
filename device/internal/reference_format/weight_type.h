#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace calrt {

/// How a weight's values are stored. The quantised types are GGUF's, byte for byte.
enum class WeightType : std::uint8_t { F32, F16, Bf16, Q8, Q40, Q41, Q50, Q51, Q4K, Q5K, Q6K };

/// A row is a whole number of blocks, each of which holds its own scales.
struct WeightBlock {
  std::string_view name;  ///< As safetensors and GGUF spell it. Images store it.
  std::uint32_t values;
  std::uint32_t bytes;
};

/// In the order of WeightType.
inline constexpr std::array<WeightBlock, 11> kWeightBlocks = {{
    {"F32", 1, 4},
    {"F16", 1, 2},
    {"BF16", 1, 2},
    {"Q8_0", 32, 34},
    {"Q4_0", 32, 18},
    {"Q4_1", 32, 20},
    {"Q5_0", 32, 22},
    {"Q5_1", 32, 24},
    {"Q4_K", 256, 144},
    {"Q5_K", 256, 176},
    {"Q6_K", 256, 210},
}};

constexpr const WeightBlock& block_of(WeightType type) {
  return kWeightBlocks[static_cast<std::size_t>(type)];
}

constexpr std::string_view to_string(WeightType type) { return block_of(type).name; }

constexpr std::optional<WeightType> parse_weight_type(std::string_view name) {
  for (std::size_t index = 0; index < kWeightBlocks.size(); ++index) {
    if (kWeightBlocks[index].name == name) return static_cast<WeightType>(index);
  }
  return std::nullopt;
}

/// Whether a row of that many values is a whole number of the type's blocks.
constexpr bool fills_blocks(WeightType type, std::uint64_t columns) {
  return columns % block_of(type).values == 0;
}

constexpr std::uint64_t row_bytes(WeightType type, std::uint64_t columns) {
  return columns / block_of(type).values * block_of(type).bytes;
}

}  // namespace calrt
