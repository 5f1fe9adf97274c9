#include "simulated/device_memory.h"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "simulated/refuse.h"
#include "support/checked.h"

namespace calrt {
namespace {

constexpr std::uint64_t kHostAlignment = 4096;

}  // namespace

std::uint64_t extent_of(std::uint64_t size, Stride stride) {
  if (stride.is_contiguous() || size == 0) return size;
  const auto skipped = checked_multiply((size - 1) / stride.run, stride.step - stride.run);
  return checked_add(size, skipped.value_or(UINT64_MAX)).value_or(UINT64_MAX);
}

void DeviceMemory::Unmap::operator()(std::byte* base) const { munmap(base, size); }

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
  for (const std::uint32_t chip : chips_of(mask_)) chips_[chip].mappings.resize(regions_.size());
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

std::optional<std::size_t> DeviceMemory::region_of(AddressRange range) const {
  for (std::size_t i = 0; i < regions_.size(); ++i) {
    if (regions_[i].contains(range)) return i;
  }
  return std::nullopt;
}

void DeviceMemory::check_reserved(std::string_view what, std::uint32_t chip,
                                  AddressRange range) const {
  if (chip >= kMaxChips || !mask_[chip]) {
    refuse("{} of {}: the package does not use that chiplet", what, describe_place(chip, range));
  }
  if (!region_of(range)) {
    refuse("{} of {}: that is outside the package's reservations", what,
           describe_place(chip, range));
  }
}

std::span<std::byte> DeviceMemory::bytes(std::uint32_t chip, AddressRange range) {
  check_reserved("an access", chip, range);
  const std::size_t index = *region_of(range);
  const AddressRange& region = regions_[index];
  const std::uint64_t lead = region.address % kHostAlignment;
  Mapping& mapping = chips_[chip].mappings[index];
  if (!mapping) {
    const std::size_t size = lead + region.size;
    void* base = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (base == MAP_FAILED) {
      const std::string reason = std::generic_category().message(errno);
      fail(ErrorCode::DeviceUnavailable,
           "cannot map {} of address space for chiplet {}: {}; lift `ulimit -v`, and see that "
           "vm.overcommit_memory is not 2",
           format_bytes(size), chip, reason);
    }
    mapping = Mapping(static_cast<std::byte*>(base), Unmap{size});
  }
  return {mapping.get() + lead + (range.address - region.address), range.size};
}

std::span<const std::byte> DeviceMemory::weights(std::uint32_t chip, AddressRange range) {
  check_reserved("a graph's use", chip, range);
  if (chips_[chip].weights.first_outside(range)) {
    refuse("a graph's use of {}: the package has no weights there", describe_place(chip, range));
  }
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
