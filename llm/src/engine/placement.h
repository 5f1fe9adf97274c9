#pragma once

#include <cstdint>
#include <span>

#include "calrt/data_type.h"

namespace calrt {

/// A KV row that no request holds.
struct FreeRow {
  std::span<const Token> cached;
  bool can_rewind = false;
  std::uint32_t device_load = 0;  ///< The requests running on its device.
  std::uint64_t last_used = 0;    ///< Higher is later.
};

struct Placement {
  std::size_t row = 0;     ///< An index into the free rows.
  std::uint32_t kept = 0;  ///< The cached tokens that serve the prompt.

  bool operator==(const Placement&) const = default;
};

/// The row with the longest usable prefix. Among equals: the least busy device, then an empty row,
/// then the one used longest ago. `rows` must not be empty.
///
/// Nearly all chats begin alike, so a prefix that is under a prefill chunk and under a quarter of
/// the prompt is no reason to rewind another conversation: its row counts as sharing nothing.
Placement place_request(std::span<const Token> prompt, std::span<const FreeRow> rows,
                        std::uint32_t prefill_chunk);

}  // namespace calrt
