#include "backends/simulated/sparse_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "files/descriptor.h"
#include "support/checked.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kHostAlignment = 4096;

/// Writes take memory in these steps, so that neighbouring small ones share a block.
constexpr std::uint64_t kGrowthBytes = 64 << 10;

std::uint64_t end_of_step(std::uint64_t end) {
  return checked_add((end - 1) | (kGrowthBytes - 1), std::uint64_t{1}).value_or(UINT64_MAX);
}

}  // namespace

std::uint64_t extent_of(std::uint64_t size, Stride stride) {
  if (stride.is_contiguous() || size == 0) return size;
  const auto skipped = checked_multiply((size - 1) / stride.run, stride.step - stride.run);
  return checked_add(size, skipped.value_or(UINT64_MAX)).value_or(UINT64_MAX);
}

SparseMemory::Block SparseMemory::map_block(AddressRange range, bool wholly) {
  const std::uint64_t lead = range.address % kHostAlignment;
  const std::size_t size = lead + range.size;
  void* base = ::mmap(nullptr, size, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (base == MAP_FAILED) {
    const std::string reason = system_message();
    fail(ErrorCode::DeviceUnavailable,
         "the host cannot hold {} of device memory: {}; lift `ulimit -v` or allow overcommit, or "
         "on the fake device use weights=discard",
         format_bytes(range.size), reason);
  }
  if (wholly) ::madvise(base, size, MADV_HUGEPAGE);
  return {range.address, {static_cast<std::byte*>(base) + lead, [base, size](std::byte*) {
                            ::munmap(base, size);
                          }}};
}

std::byte* SparseMemory::find(AddressRange range) const {
  const auto found = blocks_.upper_bound(range.address);
  if (found == blocks_.end()) return nullptr;
  const auto& [end, block] = *found;
  if (!AddressRange{block.address, end - block.address}.contains(range)) return nullptr;
  return block.bytes.get() + (range.address - block.address);
}

void SparseMemory::read(std::uint64_t address, std::span<std::byte> bytes, Stride stride) const {
  const std::byte* whole = find({address, extent_of(bytes.size(), stride)});
  const std::uint64_t run = stride.is_contiguous() ? bytes.size() : stride.run;
  for (std::uint64_t offset = 0; !bytes.empty(); offset += stride.step) {
    const std::size_t size = std::min<std::uint64_t>(run, bytes.size());
    if (whole != nullptr) {
      std::memcpy(bytes.data(), whole + offset, size);
    } else {
      read_run(address + offset, bytes.first(size));
    }
    bytes = bytes.subspan(size);
  }
}

void SparseMemory::read_run(std::uint64_t address, std::span<std::byte> bytes) const {
  std::memset(bytes.data(), 0, bytes.size());
  const std::uint64_t end = address + bytes.size();
  for (auto next = blocks_.upper_bound(address);
       next != blocks_.end() && next->second.address < end; ++next) {
    const Block& block = next->second;
    const std::uint64_t first = std::max(address, block.address);
    std::memcpy(&bytes[first - address], block.bytes.get() + (first - block.address),
                std::min(end, next->first) - first);
  }
}

void SparseMemory::write(std::uint64_t address, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    auto next = blocks_.upper_bound(address);
    if (next == blocks_.end() || next->second.address > address) {
      std::uint64_t first = address - address % kGrowthBytes;
      std::uint64_t end = end_of_step(address + bytes.size());
      if (next != blocks_.begin()) first = std::max(first, std::prev(next)->first);
      if (next != blocks_.end()) end = std::min(end, next->second.address);
      next = blocks_.emplace_hint(next, end, map_block({first, end - first}));
    }
    const auto& [end, block] = *next;
    const std::size_t size = std::min<std::uint64_t>(bytes.size(), end - address);
    std::memcpy(block.bytes.get() + (address - block.address), bytes.data(), size);
    address += size;
    bytes = bytes.subspan(size);
  }
}

void SparseMemory::split_at(std::uint64_t address) {
  const auto found = blocks_.upper_bound(address);
  if (found == blocks_.end() || found->second.address >= address) return;
  Block& block = found->second;
  blocks_.emplace_hint(found, address, block);
  block = {address, {block.bytes, block.bytes.get() + (address - block.address)}};
}

std::span<std::byte> SparseMemory::in_place(AddressRange range, bool wholly) {
  if (range.size == 0) return {};
  if (std::byte* found = find(range)) return {found, range.size};
  // The new block takes over exactly the range, so that spans beside it stay where they are.
  const Block joined = map_block(range, wholly);
  const std::uint64_t end = range.address + range.size;
  split_at(range.address);
  split_at(end);
  for (auto old = blocks_.upper_bound(range.address); old != blocks_.end() && old->first <= end;
       old = blocks_.erase(old)) {
    const Block& block = old->second;
    std::memcpy(joined.bytes.get() + (block.address - range.address), block.bytes.get(),
                old->first - block.address);
  }
  blocks_.emplace(end, joined);
  return {joined.bytes.get(), range.size};
}

}  // namespace calrt
