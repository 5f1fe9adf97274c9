#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "calrt/data_type.h"

namespace calrt {

/// A KV row that no request holds.
struct FreeRow {
  /// Whose conversation it holds, as the request to be placed sees it.
  enum class Holder : std::uint8_t { Same, Other, Nobody };

  std::span<const Token> cached;
  bool can_rewind = false;
  std::uint32_t device_load = 0;  ///< The requests running on its device.
  std::uint64_t last_used = 0;    ///< Higher is later.
  Holder holder = Holder::Same;
};

/// The index of the row that costs least: the tokens to prefill, and the cached tokens of others
/// that this destroys. Among equals: the least busy device, the request's own row, the one used
/// longest ago. `rows` must not be empty.
///
/// - No conversation loses its row while another row is nobody's.
/// - Tokens count less as they age, or long conversations that have ended would never make room.
/// - A prefix under a prefill chunk and under a quarter of the prompt makes no row the request's.
std::size_t place_request(std::span<const Token> prompt, std::span<const FreeRow> rows,
                          std::uint32_t prefill_chunk);

/// The choice on which recordings depend, so it must never change: the longest usable prefix, then
/// the least busy device, an empty row, and the one used longest ago.
std::size_t place_as_recorded(std::span<const Token> prompt, std::span<const FreeRow> rows,
                              std::uint32_t prefill_chunk);

}  // namespace calrt
