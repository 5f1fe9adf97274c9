#include "inspect/memory_page.h"

#include <algorithm>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kBarCells = 64;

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

void write_memory_map(Page& page, const std::vector<ChipletMap>& chiplets) {
  for (const ChipletMap& chiplet : chiplets) {
    page.line(fmt::format("Chiplet {}", chiplet.chip), Ink::Bold);
    for (const Area& area : chiplet.areas) write_area(page, area);
    page.line();
  }
  page.line("# weights, i input, o output, . free (not named by a manifest)", Ink::Dim);
}

}  // namespace calrt::tools
