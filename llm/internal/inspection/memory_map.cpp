#include "inspection/memory_map.h"

#include <algorithm>
#include <limits>

#include "memory/extent_index.h"
#include "support/checked.h"
#include "support/fail.h"

namespace calrt {
namespace {

/// A name is repeated on every chiplet, so an absurd one must not be repeated whole.
constexpr std::size_t kMaxMapNameBytes = 255;

void require_drawable(const Calbin& package) {
  std::size_t entries = package.reservations.size() * package.chips().count();
  for (const WeightPiece& piece : package.weights) entries += piece.chips.count();
  for (const Submodel& graph : package.submodels) {
    entries += 2 * (graph.inputs.size() + graph.outputs.size());
  }
  if (entries > kMaxMapEntries) {
    fail(ErrorCode::LimitExceeded,
         "the memory map has {} entries and the limit is {}; --json without --memory lists every "
         "address",
         entries, kMaxMapEntries);
  }
}

std::vector<Region> regions_on(const Calbin& package, std::uint32_t chip) {
  std::vector<Region> regions;
  for (const WeightPiece& piece : package.weights) {
    if (piece.chips[chip]) regions.push_back({"weights", piece.file, {}, {}, piece.range});
  }
  for (const Submodel& graph : package.submodels) {
    if (graph.tensor_chip() != chip) continue;
    for (const auto* tensors : {&graph.inputs, &graph.outputs}) {
      const std::string_view kind = tensors == &graph.inputs ? "input" : "output";
      for (const Tensor& tensor : *tensors) {
        const bool shared = tensor.addresses[0] == tensor.addresses[1];
        regions.push_back(
            {kind, tensor.name, graph.name, shared ? "both" : "ping", tensor.range(Slot::Ping)});
        if (shared) continue;
        regions.push_back({kind, tensor.name, graph.name, "pong", tensor.range(Slot::Pong)});
      }
    }
  }
  for (Region& region : regions) region.name = region.name.substr(0, kMaxMapNameBytes);
  std::ranges::stable_sort(regions, {}, [](const Region& region) { return region.range.address; });
  return regions;
}

std::uint64_t bytes_covered(const std::vector<Region>& regions) {
  std::uint64_t bytes = 0;
  std::uint64_t reached = 0;
  for (const Region& region : regions) {
    const std::uint64_t start = std::max(reached, region.range.address);
    reached = std::max(reached, end_of(region.range));
    bytes += reached - start;
  }
  return bytes;
}

}  // namespace

std::uint64_t end_of(const AddressRange& range) {
  return checked_add(range.address, range.size).value_or(std::numeric_limits<std::uint64_t>::max());
}

std::vector<ChipletMap> map_memory(const Calbin& package) {
  require_drawable(package);
  std::vector<Extent> extents;
  std::vector<Area> empty_areas;
  for (const Reservation& reservation : package.reservations) {
    extents.push_back({reservation.range, empty_areas.size()});
    empty_areas.push_back({&reservation});
  }
  empty_areas.emplace_back();
  const ExtentIndex reservations(std::move(extents));

  std::vector<ChipletMap> chiplets;
  for (const std::uint32_t chip : chips_of(package.chips())) {
    std::vector<Area> areas = empty_areas;
    for (const Region& region : regions_on(package, chip)) {
      const Extent* holder = reservations.find_container(region.range);
      (holder != nullptr ? areas[holder->owner] : areas.back()).regions.push_back(region);
    }
    if (areas.back().regions.empty()) areas.pop_back();
    for (Area& area : areas) area.used_bytes = bytes_covered(area.regions);
    chiplets.push_back({chip, std::move(areas)});
  }
  return chiplets;
}

}  // namespace calrt
