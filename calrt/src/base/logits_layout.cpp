#include "calrt/logits_layout.h"

namespace calrt {

std::uint64_t LogitsLayout::offset_of(std::uint32_t row, std::uint32_t column) const {
  const std::uint64_t row_bytes = width * element_size(type);
  const std::uint64_t byte_in_row = column * element_size(type);
  if (!tiled) return row * row_bytes + byte_in_row;
  const std::uint64_t row_block = (row / kTileRows) * row_bytes * kTileRows;
  const std::uint64_t tile = (byte_in_row / kTileRowBytes) * kTileBytes;
  return row_block + tile + (row % kTileRows) * kTileRowBytes + byte_in_row % kTileRowBytes;
}

}  // namespace calrt
