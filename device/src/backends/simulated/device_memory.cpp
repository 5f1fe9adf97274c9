#include "backends/simulated/device_memory.h"

#include <algorithm>

#include "backends/simulated/refuse.h"
#include "support/checked.h"

namespace calrt {

DeviceMemory::DeviceMemory(const PackageDescription& package)
    : mask_(package.chips), chips_(kMaxChips) {
  if (mask_.none()) refuse("a package with no chiplet");
  reserve(package);
  declare_weights(package);
}

void DeviceMemory::reserve(const PackageDescription& package) {
  if (package.reservations.size() > kMaxReservations) {
    refuse("a package with {} reservations; the limit is {}", package.reservations.size(),
           kMaxReservations);
  }
  RangeSet reserved;
  for (const AddressRange& range : package.reservations) {
    if (!checked_add(range.address, range.size)) {
      refuse("the reservation at {:#x}: it passes the end of the address space", range.address);
    }
    reserved.add(range);
  }
  regions_ = reserved.ranges();
  std::uint64_t total = 0;
  for (const AddressRange& region : regions_) total += region.size;
  if (total > kMaxReservedBytes) {
    refuse("a package that reserves {} on a chiplet; the limit is {}", format_bytes(total),
           format_bytes(kMaxReservedBytes));
  }
}

void DeviceMemory::declare_weights(const PackageDescription& package) {
  std::size_t count = 0;
  for (const WeightRange& weights : package.weights) {
    count += weights.chips.count();
    if (count > kMaxWeightRanges) refuse("a package with over {} weight ranges", kMaxWeightRanges);
    for (const std::uint32_t chip : chips_of(weights.chips)) {
      check_reserved("weights", chip, weights.range);
      chips_[chip].weights.add(weights.range);
    }
  }
}

void DeviceMemory::check_reserved(std::string_view what, std::uint32_t chip,
                                  AddressRange range) const {
  if (chip >= kMaxChips || !mask_[chip]) {
    refuse("{} of {}: the package does not use that chiplet", what, describe_place(chip, range));
  }
  if (std::ranges::none_of(regions_, [&](AddressRange region) { return region.contains(range); })) {
    refuse("{} of {}: that is outside the package's reservations", what,
           describe_place(chip, range));
  }
}

void DeviceMemory::read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) const {
  chips_[from.chip].memory.read(from.address, bytes, stride);
}

void DeviceMemory::write(DeviceAddress to, std::span<const std::byte> bytes) {
  place_weights(to.chip, {to.address, bytes.size()});
  chips_[to.chip].memory.write(to.address, bytes);
}

std::span<std::byte> DeviceMemory::bytes(std::uint32_t chip, AddressRange range) {
  return chips_[chip].memory.in_place(range);
}

// Each run of weights is put in place whole at its first use, so that it never has to move.
void DeviceMemory::place_weights(std::uint32_t chip, AddressRange range) {
  const std::uint64_t end = range.address + range.size;
  while (const auto part = chips_[chip].weights.first_inside(range)) {
    chips_[chip].memory.in_place(chips_[chip].weights.range_around(part->address), /*wholly=*/true);
    range.address = part->address + part->size;
    range.size = end - range.address;
  }
}

std::span<const std::byte> DeviceMemory::weights(std::uint32_t chip, AddressRange range) {
  check_reserved("a graph's use", chip, range);
  if (chips_[chip].weights.first_outside(range)) {
    refuse("a graph's use of {}: the package has no weights there", describe_place(chip, range));
  }
  place_weights(chip, range);
  return bytes(chip, range);
}

void DeviceMemory::mark_written(std::uint32_t chip, AddressRange range) {
  if (!deployed_ && chips_[chip].weights.first_inside(range)) chips_[chip].deployed.add(range);
}

void DeviceMemory::check_deployed() {
  if (deployed_) return;
  for (const std::uint32_t chip : chips_of(mask_)) {
    for (const AddressRange& range : chips_[chip].weights.ranges()) {
      if (const auto gap = chips_[chip].deployed.first_outside(range)) {
        refuse("a job before the weights are deployed: nothing was written to {}",
               describe_place(chip, *gap));
      }
    }
  }
  deployed_ = true;
}

}  // namespace calrt
