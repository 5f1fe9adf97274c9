#include "inspect/memory_map.h"

#include <algorithm>
#include <limits>

#include "memory/extent_index.h"
#include "support/checked.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// A name is repeated on every chiplet, so an absurd one must not be repeated whole.
constexpr std::size_t kMaxMapNameBytes = 255;
constexpr std::size_t kBarCells = 64;

std::uint64_t end_of(const AddressRange& range) {
  return checked_add(range.address, range.size).value_or(std::numeric_limits<std::uint64_t>::max());
}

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

/// The addresses from the reservation's start to the last one used, to scale.
std::string bar_of(const Area& area) {
  const std::uint64_t start = area.reservation->range.address;
  std::uint64_t end = start;
  for (const Region& region : area.regions) end = std::max(end, end_of(region.range));
  const std::uint64_t cell_bytes = (std::max<std::uint64_t>(end - start, 1) - 1) / kBarCells + 1;
  std::string cells(kBarCells, '.');
  for (const Region& region : area.regions) {
    if (region.range.size == 0 || region.range.address == end) continue;
    const std::uint64_t first = (region.range.address - start) / cell_bytes;
    const std::uint64_t count = (end_of(region.range) - 1 - start) / cell_bytes - first + 1;
    cells.replace(first, count, count, region.kind == "weights" ? '#' : region.kind.front());
  }
  return fmt::format("|{}| the first {}", cells, format_bytes(end - start));
}

Row span_row(const AddressRange& range, std::string_view kind) {
  return {format_address(range.address), format_bytes(range.size), std::string(kind)};
}

std::vector<Row> region_rows(const Area& area) {
  std::vector<Row> rows;
  std::uint64_t reached = area.reservation != nullptr ? area.reservation->range.address : 0;
  const auto add_gap_until = [&](std::uint64_t address) {
    if (area.reservation == nullptr || address <= reached) return;
    rows.push_back(span_row({reached, address - reached}, "free"));
  };
  for (const Region& region : area.regions) {
    add_gap_until(region.range.address);
    Row& row = rows.emplace_back(span_row(region.range, region.kind));
    row.push_back(
        fmt::format("{}{}{}", region.submodel, region.submodel.empty() ? "" : "/", region.name));
    row.emplace_back(region.slot == "both" ? "ping and pong" : region.slot);
    row.emplace_back(region.range.size > 0 && region.range.address < reached ? "(shared)" : "");
    reached = std::max(reached, end_of(region.range));
  }
  if (area.reservation != nullptr) add_gap_until(end_of(area.reservation->range));
  return rows;
}

void write_area(Page& page, const Area& area) {
  if (const Reservation* reserved = area.reservation; reserved == nullptr) {
    page.line("  outside every reservation", Ink::Red);
  } else {
    page.table(fmt::format("  {}", to_string(reserved->kind)),
               {{fmt::format("{} at {}, {} used", format_bytes(reserved->range.size),
                             format_address(reserved->range.address),
                             area.regions.empty() ? "nothing" : format_bytes(area.used_bytes))}});
    if (area.regions.empty()) return;
    page.table("", {{bar_of(area)}});
  }
  page.table("", region_rows(area), "rr");
}

}  // namespace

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

void write_memory_map(Page& page, const std::vector<ChipletMap>& chiplets) {
  for (const ChipletMap& chiplet : chiplets) {
    page.line(fmt::format("Chiplet {}", chiplet.chip), Ink::Bold);
    for (const Area& area : chiplet.areas) write_area(page, area);
    page.line();
  }
  page.line("# weights, i input, o output, . free (not named by a manifest)", Ink::Dim);
}

}  // namespace calrt::tools
