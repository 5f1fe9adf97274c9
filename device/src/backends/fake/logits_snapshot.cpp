#include "backends/fake/logits_snapshot.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace calrt {
namespace {

/// Prime, so that no row repeats in step with tiles or vectors; small enough for the L1 cache.
constexpr std::size_t kNoisePeriod = 4093;
constexpr float kBestLogit = 8;
constexpr std::size_t kTilesAtOnce = 64;

/// The logits that are not the best: a row is this cycle, from a start that its hash picks. Every
/// value is exact in bf16, so that the output's type makes no difference.
struct Noise {
  Noise() {
    std::uint32_t state = 1;
    for (std::size_t i = 0; i < kNoisePeriod; ++i) {
      state = state * 1664525U + 1013904223U;
      bf16[i] = Bf16::from_float(static_cast<float>(state >> 16) / 8192 - 4);
      f32[i] = bf16[i].to_float();
    }
  }

  std::array<Bf16, kNoisePeriod> bf16;
  std::array<float, kNoisePeriod> f32;
};

std::span<const std::byte> noise_cycle(DataType type) {
  static const Noise noise;
  if (type == DataType::F32) return std::as_bytes(std::span(noise.f32));
  return std::as_bytes(std::span(noise.bf16));
}

}  // namespace

void LogitsSnapshot::clear(const LogitsLayout& layout) {
  layout_ = layout;
  rows_.clear();
}

const LogitsSnapshot::Row* LogitsSnapshot::find(std::uint64_t index) const {
  const auto found = std::ranges::lower_bound(rows_, index, {}, &Row::index);
  return found != rows_.end() && found->index == index ? &*found : nullptr;
}

void LogitsSnapshot::render_row(const Row* row, std::uint64_t offset,
                                std::span<std::byte> bytes) const {
  const std::size_t size = element_size(layout_.type);
  const std::uint64_t end = row != nullptr ? layout_.vocabulary * size : 0;
  const std::size_t valid = offset < end ? std::min<std::uint64_t>(bytes.size(), end - offset) : 0;
  std::memset(bytes.data() + valid, kPoisonByte, bytes.size() - valid);
  if (valid == 0) return;
  if (row->is_nan) {
    std::memset(bytes.data(), kNanByte, valid);
    return;
  }
  const std::span<const std::byte> cycle = noise_cycle(layout_.type);
  std::size_t from = (row->hash * size + offset) % cycle.size();
  for (std::size_t done = 0; done < valid; from = 0) {
    const std::size_t count = std::min(valid - done, cycle.size() - from);
    std::memcpy(bytes.data() + done, cycle.data() + from, count);
    done += count;
  }
  // A bf16 value is the last two bytes of an f32.
  const auto best = std::as_bytes(std::span(&kBestLogit, 1)).last(size);
  for (std::size_t i = 0; i < size; ++i) {
    const std::uint64_t at = row->best * size + i;
    if (at >= offset && at - offset < valid) bytes[at - offset] = best[i];
  }
}

std::size_t LogitsSnapshot::render_tiles(std::uint64_t offset, std::span<std::byte> bytes) const {
  if (offset % kTileBytes != 0 || bytes.size() < kTileBytes) {
    std::array<std::byte, kTileBytes> tile;
    const std::size_t skipped = offset % kTileBytes;
    render_tiles(offset - skipped, tile);
    const std::size_t count = std::min(bytes.size(), kTileBytes - skipped);
    std::memcpy(bytes.data(), tile.data() + skipped, count);
    return count;
  }
  const std::uint64_t block_tiles = row_bytes() / kTileRowBytes;
  const std::uint64_t block = offset / kTileBytes / block_tiles;
  const std::uint64_t first = offset / kTileBytes % block_tiles;
  const auto tiles =
      std::min<std::uint64_t>({bytes.size() / kTileBytes, block_tiles - first, kTilesAtOnce});
  std::memset(bytes.data(), kPoisonByte, tiles * kTileBytes);
  std::array<std::byte, kTilesAtOnce * kTileRowBytes> flat;
  for (std::uint32_t line = 0; line < kTileRows; ++line) {
    const Row* row = find(block * kTileRows + line);
    if (row == nullptr) continue;
    render_row(row, first * kTileRowBytes, std::span(flat).first(tiles * kTileRowBytes));
    std::byte* to = bytes.data() + line * kTileRowBytes;
    const std::byte* from = flat.data();
    for (std::size_t tile = 0; tile < tiles; ++tile) {
      std::memcpy(to + tile * kTileBytes, from + tile * kTileRowBytes, kTileRowBytes);
    }
  }
  return tiles * kTileBytes;
}

void LogitsSnapshot::render(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    std::size_t count = 0;
    if (layout_.tiled) {
      count = render_tiles(offset, bytes);
    } else {
      count = std::min<std::uint64_t>(bytes.size(), row_bytes() - offset % row_bytes());
      render_row(find(offset / row_bytes()), offset % row_bytes(), bytes.first(count));
    }
    offset += count;
    bytes = bytes.subspan(count);
  }
}

bool LogitsSnapshot::render_tile_row(std::uint64_t offset, std::span<std::byte> bytes,
                                     Stride stride) const {
  if (!layout_.tiled || stride != layout_.row_stride() || offset % kTileRowBytes != 0) return false;
  const std::uint64_t block_bytes = row_bytes() * kTileRows;
  const std::uint64_t in_row = offset % block_bytes / kTileBytes * kTileRowBytes;
  if (in_row + bytes.size() > row_bytes()) return false;
  const std::uint64_t line = offset % kTileBytes / kTileRowBytes;
  render_row(find(offset / block_bytes * kTileRows + line), in_row, bytes);
  return true;
}

}  // namespace calrt
