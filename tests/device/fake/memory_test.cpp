#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <cstring>
#include <fstream>
#include <random>

#include "backends/simulated/device_memory.h"
#include "rig.h"

namespace calrt::test {
namespace {

TEST_CASE("each chiplet has its own memory, which is zeros after attach()") {
  Rig rig;
  const DeviceAddress top{1, kDram.address + kDram.size - 8};
  rig.device->write(top, counting_bytes(8));
  CHECK(rig.read(top, 8) == counting_bytes(8));
  CHECK(rig.read({0, top.address}, 8) == Bytes(8));
  CHECK(rig.read(top, 3, {2, 5}) == Bytes{std::byte{1}, std::byte{2}, std::byte{6}});
  rig.run(0, {{.tokens = {1}}});
  rig.deploy();
  CHECK(rig.read(top, 8) == Bytes(8));
  CHECK(rig.logits(0) == std::vector<float>(kVocabulary));
  CHECK(rig.submit(0, Slot::Ping, {{.tokens = {1}}}) == 1);
}

TEST_CASE("weights are reached in place, aligned as on the device, and cost only what is written") {
  const AddressRange weights{0x10040, 8ULL << 30};
  DeviceMemory memory(
      {.chips = 1, .reservations = {{0x10008, 12ULL << 30}}, .weights = {{weights, 1}}});
  const std::span<const std::byte> view = memory.weights(0, weights);
  CHECK(reinterpret_cast<std::uintptr_t>(view.data()) % 4096 == 0x40);
  memory.write({0, weights.address + weights.size - 2}, counting_bytes(4));
  CHECK(view.back() == std::byte{2});
  CHECK_ERROR(memory.weights(0, {weights.address - 1, 2}), DeviceRefused, "no weights there");

  const std::size_t untouched = 1 << 30;
  std::vector<unsigned char> resident(untouched / sysconf(_SC_PAGESIZE));
  REQUIRE(mincore(memory.bytes(0, weights).data() - 0x40, untouched, resident.data()) == 0);
  CHECK(std::ranges::none_of(resident, [](unsigned char page) { return page & 1; }));
}

std::int64_t address_space() {
  std::int64_t pages = 0;
  REQUIRE((std::ifstream("/proc/self/statm") >> pages).good());
  return pages * sysconf(_SC_PAGESIZE);
}

TEST_CASE("a reservation and discarded weights take no address space") {
  const std::int64_t before = address_space();
  Rig rig;
  rig.generate({1, 2, 3}, 3);
  FakeDevice discarding({.discard_weights = true});
  const AddressRange weights{kDram.address, 8ULL << 30};
  discarding.attach({.chips = 1, .reservations = {kDram}, .weights = {{weights, 1}}});
  discarding.write({0, weights.address + weights.size - 4}, counting_bytes(8));
  CHECK(address_space() - before < 256 << 20);
}

TEST_CASE("sparse memory agrees with a plain array, and spans stay where they are") {
  constexpr std::uint64_t kBytes = 300'000;
  std::mt19937 random(5);
  const auto some_range = [&] {
    const std::uint64_t size = 1 + random() % (random() % 2 == 0 ? 9 : 90'000);
    return AddressRange{random() % (kBytes - size + 1), size};
  };
  const auto same = [](std::span<const std::byte> bytes, const std::byte* expected) {
    return std::memcmp(bytes.data(), expected, bytes.size()) == 0;
  };
  for (int round = 0; round < 60; ++round) {
    const std::uint64_t base = round % 2 == 0 ? 0 : UINT64_MAX - kBytes;
    SparseMemory memory;
    Bytes plain(kBytes);
    std::vector<std::pair<AddressRange, std::span<std::byte>>> spans;
    for (int step = 1; step <= 20; ++step) {
      const AddressRange range = some_range();
      const Bytes fill(range.size, static_cast<std::byte>(step));
      if (random() % 2 == 0) {
        memory.write(base + range.address, fill);
        std::ranges::copy(fill, &plain[range.address]);
      } else {
        std::erase_if(spans, [&](const auto& held) {
          return held.first.overlaps(range) && !held.first.contains(range);
        });
        spans.emplace_back(range, memory.in_place({base + range.address, range.size}));
        spans.back().second.back() = plain[range.address + range.size - 1] = fill[0];
      }
      for (const auto& held : spans) REQUIRE(same(held.second, &plain[held.first.address]));
      const AddressRange asked = some_range();
      Bytes bytes(asked.size, std::byte{0xA5});
      memory.read(base + asked.address, bytes);
      REQUIRE(same(bytes, &plain[asked.address]));
    }
    Bytes picked(kBytes / 1000, std::byte{0xA5});
    memory.read(base, picked, {1, 1000});
    for (std::size_t i = 0; i < picked.size(); ++i) REQUIRE(picked[i] == plain[i * 1000]);
  }
}

TEST_CASE("a range set agrees with a bit set") {
  std::mt19937 random(3);
  const auto some_range = [&] { return AddressRange{random() % 50, random() % 12}; };
  for (int round = 0; round < 100; ++round) {
    RangeSet set;
    std::bitset<64> bits;
    const auto first_run = [&](AddressRange range, bool inside) -> std::optional<AddressRange> {
      const std::uint64_t end = range.address + range.size;
      AddressRange run{range.address, 0};
      while (run.address < end && bits[run.address] != inside) ++run.address;
      while (run.address + run.size < end && bits[run.address + run.size] == inside) ++run.size;
      return run.size > 0 ? std::optional(run) : std::nullopt;
    };
    for (int step = 0; step < 12; ++step) {
      const AddressRange added = some_range();
      set.add(added);
      for (std::uint64_t i = 0; i < added.size; ++i) bits.set(added.address + i);
      const AddressRange asked = some_range();
      CHECK(set.first_inside(asked) == first_run(asked, true));
      CHECK(set.first_outside(asked) == first_run(asked, false));
    }
  }
}

}  // namespace
}  // namespace calrt::test
