#include "backends/fake/lazy_memory.h"

#include <algorithm>

namespace calrt {
namespace {

/// Beyond this, parts are written out, so that scattered writes cannot slow every access.
constexpr std::size_t kMaxLazyParts = 256;

/// The two must overlap.
AddressRange common_part(AddressRange a, AddressRange b) {
  const std::uint64_t start = std::max(a.address, b.address);
  return {start, std::min(a.address + a.size, b.address + b.size) - start};
}

}  // namespace

void LazyMemory::show(std::uint32_t chip, AddressRange range, const LogitsSnapshot& snapshot) {
  cut_out(chip, range);
  parts_.push_back({chip, range, &snapshot, range.address});
}

void LazyMemory::cut_out(std::uint32_t chip, AddressRange range) {
  for (std::size_t i = 0, count = parts_.size(); i < count; ++i) {
    if (parts_[i].chip != chip || !parts_[i].range.overlaps(range)) continue;
    Part above = parts_[i];
    const AddressRange cut = common_part(above.range, range);
    parts_[i].range.size = cut.address - above.range.address;
    above.range = {cut.address + cut.size, above.range.size - parts_[i].range.size - cut.size};
    if (above.range.size > 0) parts_.push_back(above);
  }
  std::erase_if(parts_, [](const Part& part) { return part.range.size == 0; });
  while (parts_.size() > kMaxLazyParts) {
    const auto smallest =
        std::ranges::min_element(parts_, {}, [](const Part& part) { return part.range.size; });
    // Not in place, which could move a tensor that a job is holding.
    std::vector<std::byte> bytes(smallest->range.size);
    smallest->snapshot->render(smallest->range.address - smallest->origin, bytes);
    memory_.write({smallest->chip, smallest->range.address}, bytes);
    parts_.erase(smallest);
  }
}

void LazyMemory::read_run(DeviceAddress from, std::span<std::byte> bytes) {
  const AddressRange range{from.address, bytes.size()};
  const auto covers = [&](const Part& part) {
    return part.chip == from.chip && part.range.contains(range);
  };
  if (std::ranges::none_of(parts_, covers)) memory_.read(from, bytes);
  render_over(from, bytes);
}

void LazyMemory::render_over(DeviceAddress from, std::span<std::byte> bytes) const {
  const AddressRange range{from.address, bytes.size()};
  for (const Part& part : parts_) {
    if (part.chip != from.chip || !part.range.overlaps(range)) continue;
    const AddressRange common = common_part(part.range, range);
    part.snapshot->render(common.address - part.origin,
                          bytes.subspan(common.address - from.address, common.size));
  }
}

void LazyMemory::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) {
  if (stride.is_contiguous()) return read_run(from, bytes);
  const AddressRange extent{from.address, extent_of(bytes.size(), stride)};
  for (const Part& part : parts_) {
    if (part.chip == from.chip && part.range.contains(extent) &&
        part.snapshot->render_tile_row(from.address - part.origin, bytes, stride)) {
      return;
    }
  }
  for (; !bytes.empty(); from.address += stride.step) {
    const std::size_t count = std::min<std::uint64_t>(stride.run, bytes.size());
    read_run(from, bytes.first(count));
    bytes = bytes.subspan(count);
  }
}

void LazyMemory::write(DeviceAddress to, std::span<const std::byte> bytes) {
  memory_.write(to, bytes);
  cut_out(to.chip, {to.address, bytes.size()});
}

std::span<const std::byte> LazyMemory::readable(std::uint32_t chip, AddressRange range) {
  const std::span<std::byte> bytes = memory_.bytes(chip, range);
  render_over({chip, range.address}, bytes);
  return bytes;
}

std::span<std::byte> LazyMemory::writable(std::uint32_t chip, AddressRange range) {
  const std::span<std::byte> bytes = memory_.bytes(chip, range);
  cut_out(chip, range);
  return bytes;
}

}  // namespace calrt
