#include <algorithm>
#include <stdexcept>

#include "rig.h"

namespace calrt::test {
namespace {

TEST_CASE("a test's own function runs as a graph, and its exception fails the job") {
  const auto blend = [](const FakeJob& job) {
    if (job.csrs.empty()) throw std::runtime_error("no count");
    std::copy_n(job.inputs[0].rbegin(), job.csrs[0].value, job.outputs[0].begin());
  };
  Rig rig(plain_graph(), {.graphs = {{"blend", blend}}});
  rig.device->write(address_of(rig.graphs[0].inputs[0]), counting_bytes(8));
  CHECK_ERROR(rig.device->wait(rig.device->submit(0, Slot::Ping, {}), kPatient), DeviceFailed,
              "blend", "no count");
  const CsrValue count{0x10, 2};
  rig.device->wait(rig.device->submit(0, Slot::Ping, {&count, 1}), kPatient);
  Bytes expected(6, std::byte{0x7F});
  expected[0] = std::byte{8};
  expected[1] = std::byte{7};
  CHECK(rig.read(rig.graphs[0].outputs[0]) == expected);
}

TEST_CASE("a test's own logits reach every layout, and a graph that samples") {
  const auto echo = [](std::span<const Token> history, std::span<float> logits) {
    logits[history.back()] = static_cast<float>(history.size());
    logits[49] = -2;
  };
  const auto expected = [](Token last, float length) {
    std::vector<float> logits(kVocabulary);
    logits[last] = length;
    logits[49] = -2;
    return logits;
  };
  for (const bool tiled : {false, true}) {
    for (const DataType type : {DataType::Bf16, DataType::F32}) {
      const GraphDescription graph =
          with_sampling(language_graph(GraphPhase::Both, tiled, type, 64), DataType::I32);
      Rig rig(graph, {.logits = echo});
      rig.run(0, {{.row = 1, .tokens = {30, 40}}});
      CHECK(rig.logits(0, tiled ? 1 : 0) == expected(40, 2));
      if (tiled) CHECK(rig.logits(0, 0) == expected(30, 1));
      rig.run(0, {{.row = 1, .past = 2, .tokens = {17}}});
      CHECK(rig.logits(0, 1) == expected(17, 3));
      CHECK(rig.logits(0, 0)[0] > 1e38);
      CHECK(rig.read(graph.outputs[1])[4] == std::byte{17});
    }
  }
}

TEST_CASE("the log has the latest calls, refused ones too") {
  using Kind = FakeCall::Kind;
  CHECK(Rig().fake().calls().empty());

  Rig rig(FakeOptions{.log_size = 8});
  std::vector<FakeCall> calls = rig.fake().calls();
  REQUIRE(calls.size() == 5);
  CHECK(calls[0].kind == Kind::Attach);
  CHECK((calls[4].kind == Kind::Load && calls[4].graph == "decode"));

  rig.device->wait(rig.submit(1, Slot::Pong, {{.row = 1, .tokens = {3}}}), kPatient);
  rig.read(kSpare, 6, {2, 8});
  rig.device->copy(kSpare, {1, 0x1000}, 4);
  CHECK_ERROR(rig.device->reset_row(9), DeviceRefused, "row 9");
  rig.device->reset();
  calls = rig.fake().calls();
  REQUIRE(calls.size() == 8);
  CHECK((calls[0].kind == Kind::Write && calls[0].size == 4));
  CHECK(calls[0].to.address == rig.graphs[1].inputs[0].addresses[1] + 4);
  CHECK((calls[2].kind == Kind::Submit && calls[2].graph == "decode" && calls[2].job == 1));
  CHECK(calls[2].slot == Slot::Pong);
  CHECK(calls[2].csrs == std::vector<CsrValue>{{0x104, 1}, {0x144, 1}});
  CHECK((calls[3].kind == Kind::Wait && calls[3].job == 1));
  CHECK((calls[4].kind == Kind::Read && calls[4].from == kSpare && calls[4].stride.step == 8));
  CHECK((calls[5].kind == Kind::Copy && calls[5].from == kSpare && calls[5].to.chip == 1));
  CHECK((calls[6].kind == Kind::ResetRow && calls[6].row == 9));
  CHECK(calls[7].kind == Kind::Reset);
  rig.fake().clear_calls();
  CHECK(rig.fake().calls().empty());
}

}  // namespace
}  // namespace calrt::test
