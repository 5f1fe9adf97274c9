#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bitset>
#include <random>

#include "rig.h"
#include "simulated/device_memory.h"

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
  memory.bytes(0, {weights.address + weights.size - 1, 1})[0] = std::byte{5};
  CHECK(view.back() == std::byte{5});
  CHECK_ERROR(memory.weights(0, {weights.address - 1, 2}), DeviceRefused, "no weights there");

  const std::size_t untouched = 1 << 30;
  std::vector<unsigned char> resident(untouched / sysconf(_SC_PAGESIZE));
  REQUIRE(mincore(memory.bytes(0, weights).data() - 0x40, untouched, resident.data()) == 0);
  CHECK(std::ranges::none_of(resident, [](unsigned char page) { return page & 1; }));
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
