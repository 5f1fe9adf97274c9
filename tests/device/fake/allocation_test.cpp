#include <array>

#include "harness/count_allocations.h"
#include "rig.h"

namespace calrt::test {
namespace {

TEST_CASE("a steady decode step allocates nothing") {
  Rig rig(FakeOptions{.follow = {1, 2}});
  const GraphDescription& graph = rig.graphs[1];
  Bytes logits(kVocabulary * 2);
  std::uint32_t length = 0;
  const auto steps = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const Slot slot = length % 2 == 0 ? Slot::Ping : Slot::Pong;
      for (const Tensor& input : graph.inputs) {
        rig.device->write(address_of(input, slot), std::as_bytes(std::span(&length, 1)));
      }
      const std::array<CsrValue, 2> csrs{{{0x100, 1}, {0x140, ++length}}};
      rig.device->wait(rig.device->submit(1, slot, csrs), kPatient);
      rig.device->read(address_of(graph.outputs[0], slot), logits);
    }
  };
  CHECK(count_allocations([&] { steps(2); }) > 0);
  CHECK(count_allocations([&] { steps(40); }) == 0);
}

}  // namespace
}  // namespace calrt::test
