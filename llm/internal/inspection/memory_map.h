#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/calbin.h"

namespace calrt {

/// Of a whole map, where a weight piece or a reservation counts once for each chiplet.
inline constexpr std::size_t kMaxMapEntries = 200'000;

/// A weight piece, or a tensor in one slot or both.
struct Region {
  std::string_view kind;  ///< "weights", "input" or "output".
  std::string_view name;
  std::string_view submodel;
  std::string_view slot;  ///< "ping", "pong" or "both"; empty for weights.
  AddressRange range;
};

struct Area {
  const Reservation* reservation = nullptr;  ///< Null for what lies outside every reservation.
  std::vector<Region> regions;               ///< In address order.
  std::uint64_t used_bytes = 0;              ///< Shared bytes count once.
};

struct ChipletMap {
  std::uint32_t chip = 0;
  std::vector<Area> areas;
};

/// The result points into `package`. LimitExceeded past kMaxMapEntries.
std::vector<ChipletMap> map_memory(const Calbin& package);

/// Where a range ends, or the last address if it would pass that.
std::uint64_t end_of(const AddressRange& range);

}  // namespace calrt
