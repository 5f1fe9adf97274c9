#pragma once

#include <cstdint>

#include "calrt/address.h"
#include "calrt/data_type.h"

namespace calrt {

/// A tile holds 16 rows of 32 bytes: 16 bf16 or 8 f32 columns.
inline constexpr std::uint32_t kTileRows = 16;
inline constexpr std::uint32_t kTileRowBytes = 32;
inline constexpr std::uint32_t kTileBytes = kTileRows * kTileRowBytes;

/// The largest vocabulary, and the widest row of logits, that CALRT accepts.
inline constexpr std::uint32_t kMaxVocabulary = 1U << 24;

/// Where the logits lie in an output tensor.
struct LogitsLayout {
  DataType type = DataType::Bf16;  ///< Bf16 or F32, whatever the manifest declares.
  bool tiled = false;
  /// Whether a prefill job gives a row for each token, or only row 0 for the last one.
  bool row_per_token = false;
  std::uint32_t vocabulary = 0;  ///< The columns that are tokens.
  std::uint32_t width = 0;       ///< The columns stored, padding included.
  std::uint32_t rows = 1;        ///< The rows stored.
  /// Rows from one KV row's logits to the next in a decode job: S of a flat [B, S, V], otherwise 1.
  std::uint32_t rows_per_sequence = 1;

  /// The row with the logits that follow the first `token_count` tokens of a prefill job.
  std::uint32_t prefill_row(std::uint32_t token_count) const {
    return row_per_token ? token_count - 1 : 0;
  }

  /// The row with a KV row's logits in a decode job.
  std::uint32_t decode_row(std::uint32_t kv_row) const { return kv_row * rows_per_sequence; }

  /// The byte offset of one logit from the start of the tensor.
  std::uint64_t offset_of(std::uint32_t row, std::uint32_t column) const;

  /// How one row's bytes are spread, from offset_of(row, 0) on.
  Stride row_stride() const { return tiled ? Stride{kTileRowBytes, kTileBytes} : Stride{}; }

  bool operator==(const LogitsLayout&) const = default;
};

}  // namespace calrt
