#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "calrt/logits_layout.h"

namespace calrt {

/// Every output byte that a job gives no value. As bf16 or f32 it is 3.4e38, and wins any argmax.
inline constexpr int kPoisonByte = 0x7F;
/// NaN in every floating-point type.
inline constexpr int kNanByte = 0xFF;

/// A job's logits tensor in a few words a row, from which any of its bytes can be computed.
class LogitsSnapshot {
 public:
  struct Row {
    std::uint32_t index = 0;  ///< In the tensor.
    std::uint32_t hash = 0;   ///< Of the history.
    Token best = 0;
    bool is_nan = false;
  };

  /// Starts again with no valid row.
  void clear(const LogitsLayout& layout);
  /// Rows come in rising order.
  void add(Row row) { rows_.push_back(row); }

  /// The tensor's bytes from `offset` on.
  void render(std::uint64_t offset, std::span<std::byte> bytes) const;

  /// The same with a stride, but only if it selects from one row of tiles; returns whether it does.
  bool render_tile_row(std::uint64_t offset, std::span<std::byte> bytes, Stride stride) const;

 private:
  std::uint64_t row_bytes() const { return layout_.width * element_size(layout_.type); }
  const Row* find(std::uint64_t index) const;
  /// A row's bytes from `offset` on, as if it were flat. A null row is all poison.
  void render_row(const Row* row, std::uint64_t offset, std::span<std::byte> bytes) const;
  /// The number of bytes rendered: at least one, and none beyond one row block.
  std::size_t render_tiles(std::uint64_t offset, std::span<std::byte> bytes) const;

  LogitsLayout layout_;
  std::vector<Row> rows_;
};

}  // namespace calrt
