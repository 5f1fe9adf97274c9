#include <cmath>

#include "harness/formula.h"
#include "rig.h"

#define CHECK_REFUSED(statement, ...) CHECK_ERROR(statement, DeviceRefused, __VA_ARGS__)

namespace calrt::test {
namespace {

TEST_CASE("nothing works before attach(), or after reset()") {
  Rig rig;
  rig.device->reset();
  CHECK_REFUSED(rig.device->load(plain_graph()), "load()", "attach() first");
  CHECK_REFUSED(rig.device->write(kSpare, {}), "write()", "attach() first");
  CHECK_REFUSED(rig.read(kSpare, 1), "read()", "attach() first");
  CHECK_REFUSED(rig.device->copy(kSpare, kSpare, 0), "copy()", "attach() first");
  CHECK_REFUSED(rig.device->submit(0, Slot::Ping, {}), "submit()", "attach() first");
  CHECK_REFUSED(rig.device->wait(1, kPatient), "wait()", "attach() first");
  CHECK_REFUSED(rig.device->reset_row(0), "reset_row()", "attach() first");
}

TEST_CASE("an access outside a reservation is refused") {
  Rig rig;
  const std::uint64_t end = kDram.address + kDram.size;
  const Bytes two = counting_bytes(2);
  for (const std::uint64_t address : {kDram.address - 1, end - 1, end, 0x1013UL, UINT64_MAX}) {
    CHECK_REFUSED(rig.device->write({0, address}, two), "a write of 2 bytes", "outside");
    CHECK_REFUSED(rig.read({1, address}, 2), "a read of 2 bytes", "chiplet 1", "outside");
    CHECK_REFUSED(rig.device->copy({0, address}, kSpare, 2), "a read", "outside");
    CHECK_REFUSED(rig.device->copy(kSpare, {0, address}, 2), "a write", "outside");
  }
  for (const std::uint32_t chip : {2U, kMaxChips, UINT32_MAX}) {
    CHECK_REFUSED(rig.read({chip, kSpare.address}, 1), "does not use that chiplet");
  }
  CHECK(rig.read({0, end - 11}, 3, {2, 10}).size() == 3);
  CHECK_REFUSED(rig.read({0, end - 10}, 3, {2, 10}), "11 bytes", "outside");
  CHECK_REFUSED(rig.read(kSpare, 3, {1, (1ULL << 63) + 1}), "outside");
}

TEST_CASE("a malformed stride and an overlapping copy are refused") {
  Rig rig;
  CHECK_REFUSED(rig.read(kSpare, 4, {0, 8}), "a run must");
  CHECK_REFUSED(rig.read(kSpare, 4, {9, 8}), "a run must");
  CHECK_REFUSED(rig.device->copy(kSpare, {0, kSpare.address + 7}, 8), "overlap");
  CHECK_NOTHROW(rig.device->copy(kSpare, {1, kSpare.address + 7}, 8));
}

TEST_CASE("a job before every byte of the weights is deployed is refused") {
  for (const bool discard : {false, true}) {
    FakeDevice device({.discard_weights = discard});
    device.attach(small_package());
    device.load(plain_graph());
    device.write({0, kWeights.address}, counting_bytes(200));
    CHECK_REFUSED(device.submit(0, Slot::Ping, {}), "100 bytes at 0xc0000000 on chiplet 1");
    device.write({1, kWeights.address + 41}, counting_bytes(59));
    device.write({1, kWeights.address + 10}, counting_bytes(30));
    device.write({1, kWeights.address}, counting_bytes(20));
    CHECK_REFUSED(device.submit(0, Slot::Ping, {}), "weights", "1 byte at 0xc0000028");
    device.copy(kSpare, {1, kWeights.address + 40}, 1);
    CHECK(device.submit(0, Slot::Ping, {}) == 1);
  }
}

TEST_CASE("a job before its images and streams are deployed is refused") {
  GraphDescription graph = plain_graph();
  graph.programs.pop_back();
  Rig rig(graph);
  CHECK_REFUSED(rig.device->submit(1, Slot::Ping, {}), "graph 1", "load() it first");
  CHECK_REFUSED(rig.device->submit(0, Slot::Pong, {}), "no command stream", "pong");
  CHECK_REFUSED(rig.device->submit(0, Slot{2}, {}), "slot 2");
}

TEST_CASE("what a job in flight uses may not be touched") {
  Rig rig;
  const GraphDescription& graph = rig.graphs[0];
  const JobId job = rig.submit(0, Slot::Ping, {{.tokens = {1, 2}}});
  const DeviceAddress ids = address_of(graph.inputs[0]);
  const DeviceAddress out = address_of(graph.outputs[0]);
  const Bytes two = counting_bytes(2);
  CHECK_REFUSED(rig.device->write({0, ids.address - 1}, two), "job 1 is in flight", "ids");
  CHECK_REFUSED(rig.read({0, out.address + graph.outputs[0].byte_size - 1}, 1), "in flight", "out");
  CHECK_REFUSED(rig.device->copy(out, kSpare, 2), "in flight");
  CHECK_REFUSED(rig.device->copy(kSpare, ids, 2), "in flight");
  CHECK_REFUSED(rig.device->write({1, kWeights.address}, two), "in flight", "weights");
  CHECK_REFUSED(rig.device->reset_row(0), "KV row 0", "in flight");
  CHECK_REFUSED(rig.submit(1, Slot::Ping, {{.row = 1, .tokens = {1}}}), "in the ping slot");

  rig.device->write({0, ids.address - 2}, two);
  rig.device->write({1, ids.address}, two);
  rig.device->reset_row(1);
  const JobId next = rig.submit(0, Slot::Pong, {{.past = 2, .tokens = {3}}});
  rig.device->wait(job, kPatient);
  CHECK(rig.best(0) == formula_best({1, 2}, kVocabulary));
  CHECK_REFUSED(rig.read(graph.outputs[0], Slot::Pong), "job 2 is in flight");
  rig.device->wait(next, kPatient);
  CHECK(rig.best(0, 0, Slot::Pong) == formula_best({1, 2, 3}, kVocabulary));
}

TEST_CASE("jobs that share an address may not overlap") {
  GraphDescription graph = plain_graph();
  graph.outputs[1].addresses[1] = graph.inputs[0].addresses[0] + 7;
  Rig rig(graph);
  const JobId job = rig.device->submit(0, Slot::Ping, {});
  CHECK_REFUSED(rig.device->submit(0, Slot::Pong, {}), "job 1 is in flight at the address", "y");
  rig.device->wait(job, kPatient);
  CHECK(rig.device->submit(0, Slot::Pong, {}) == 2);
}

TEST_CASE("a job that breaks the contract is refused, and changes nothing") {
  Rig rig;
  rig.run(0, {{.tokens = {1, 2, 3}}});
  const auto submit = [&](GraphId graph, const std::vector<Feed>& feeds) {
    return rig.submit(graph, Slot::Ping, feeds);
  };
  const auto set = [&](const std::vector<CsrValue>& csrs) {
    return rig.device->submit(0, Slot::Ping, csrs);
  };
  CHECK_REFUSED(submit(0, {{.past = 4, .tokens = {4}}}), "a past of 4 tokens", "holds 3");
  CHECK_REFUSED(submit(0, {{.past = 2, .tokens = {4}}}), "from 3 tokens to 2", "not rewindable");
  CHECK_REFUSED(submit(0, {{.past = 0, .tokens = {4}}}), "reset_row()");
  CHECK_REFUSED(submit(0, {{.past = 3, .tokens = {4, kVocabulary}}}), "token 50", "vocabulary");
  CHECK_REFUSED(submit(0, {{.past = 3, .tokens = Tokens(kChunk + 1)}}), "at most 20 tokens");
  CHECK_REFUSED(submit(1, {{.past = 3, .tokens = {4, 5}}}), "at most 1 token");
  CHECK_REFUSED(submit(0, {{.row = 1, .tokens = {4}}, {.row = 2, .tokens = {4}}}), "rows 1 and 2");
  CHECK_REFUSED(submit(1, {{.past = 3, .tokens = {4}}, {.row = 1, .past = 1, .tokens = {4}}}),
                "KV row 1");
  CHECK_REFUSED(set({}), "no tokens");
  CHECK_REFUSED(set({{0x104, 2}}), "past_kv_cur_seq_len[1] is 0", "own 2 tokens");
  CHECK_REFUSED(set({{0x102, 1}}), "no CSR at offset 0x102");
  CHECK_REFUSED(set({{0x100, 1}, {0x140, 4}, {0x100, 1}}), "set twice");
  CHECK_REFUSED(rig.device->wait(2, kPatient), "job 2", "never submitted");
  CHECK_REFUSED(rig.device->wait(0, kPatient), "never submitted");
  CHECK_REFUSED(rig.device->reset_row(3), "KV row 3", "3 rows");

  CHECK(rig.best(0) == formula_best({1, 2, 3}, kVocabulary));
  CHECK(rig.fake().job_count() == 1);
  rig.run(1, {{.past = 3, .tokens = {4}}});
  CHECK(rig.best(1) == formula_best({1, 2, 3, 4}, kVocabulary));
}

TEST_CASE("the context can be filled, and no more") {
  Rig rig;
  CHECK(rig.generate({1}, kContext) == formula_tokens({1}, kContext, kVocabulary));
  CHECK_REFUSED(rig.run(1, {{.past = kContext, .tokens = {1}}}), "65 tokens", "context of 64");
}

TEST_CASE("32-bit words in a 64-bit tensor, and a meaningless temperature, are refused") {
  GraphDescription graph = with_sampling(language_graph(GraphPhase::Prefill), DataType::I32);
  graph.inputs[0].type = DataType::I64;
  Rig rig(graph);
  const std::vector<CsrValue> csrs = rig.stage(0, Slot::Ping, {{.tokens = {1, 2}}});
  for (const float temperature : {-1.0F, std::nanf("")}) {
    rig.device->write(address_of(graph.inputs[2]), std::as_bytes(std::span(&temperature, 1)));
    CHECK_REFUSED(rig.device->submit(0, Slot::Ping, csrs), "has the temperature");
  }
  const Tokens narrow{1, 2};
  rig.device->write(address_of(graph.inputs[0]), std::as_bytes(std::span(narrow)));
  CHECK_REFUSED(rig.device->submit(0, Slot::Ping, csrs), "0x200000001", "32-bit words");
}

TEST_CASE("an inconsistent package is refused, and the attached one stays") {
  Rig rig;
  const auto refused = [&](std::string_view message, void (*change)(PackageDescription&)) {
    PackageDescription package = small_package();
    change(package);
    CHECK_REFUSED(rig.device->attach(package), message);
  };
  using P = PackageDescription&;
  refused("no chiplet", [](P p) { p.chips.reset(); });
  refused("end of the address space", [](P p) { p.reservations.push_back({UINT64_MAX, 2}); });
  refused("the limit is 1 TiB", [](P p) { p.reservations[0].size = 1ULL << 60; });
  refused("the limit is 256", [](P p) { p.reservations.resize(257); });
  refused("outside", [](P p) { p.weights[0].range.size = UINT64_MAX; });
  refused("does not use that chiplet", [](P p) { p.weights[0].chips.set(5); });
  CHECK(rig.generate({1}, 2) == formula_tokens({1}, 2, kVocabulary));
}

TEST_CASE("an inconsistent graph is refused, and takes no id") {
  Rig rig;
  const GraphDescription good =
      with_sampling(language_graph(GraphPhase::Both, true, DataType::Bf16, 64), DataType::I32);
  const auto refused = [&](std::string_view message, void (*change)(GraphDescription&)) {
    GraphDescription graph = good;
    change(graph);
    CHECK_REFUSED(rig.device->load(graph), "prefill", message);
  };
  using G = GraphDescription&;
  refused("a chiplet that the package does not", [](G g) { g.chips.set(2); });
  refused("does not use that chiplet", [](G g) { g.tensor_chip = 1000; });
  refused("came with no bytes", [](G g) { g.programs[0].bytes.clear(); });
  refused("outside", [](G g) { g.inputs[0].addresses[1] = UINT64_MAX; });
  refused("over weights", [](G g) { g.inputs[0].addresses[1] = kWeights.address + 99; });
  refused("overlap in the pong slot", [](G g) { g.inputs[0].addresses[1] += (1 << 24) - 1; });
  refused("the limit is 4 GiB", [](G g) { g.outputs[1].byte_size = 1ULL << 32; });
  refused("two CSRs at offset", [](G g) { g.csrs.push_back(g.csrs[0]); });
  refused("no CSR of its own", [](G g) { g.csrs.pop_back(); });
  refused("no CSR of its own", [](G g) { g.language->rows[1] = g.language->rows[0]; });
  refused("phase", [](G g) { g.language->phase = GraphPhase{3}; });
  refused("number of KV rows", [](G g) { g.language->rows.clear(); });
  refused("tokens a job", [](G g) { g.language->max_tokens = UINT32_MAX; });
  refused("context length", [](G g) { g.language->context_length = 0; });
  refused("vocabulary is 0", [](G g) { g.language->logits.vocabulary = 0; });
  refused("token tensor does not exist", [](G g) { g.language->tokens_input = 3; });
  refused("tokens and its positions", [](G g) { g.language->tokens_input = 1; });
  refused("32 or 64-bit integers", [](G g) { g.inputs[1].type = DataType::F32; });
  refused("need 80 bytes", [](G g) { g.inputs[1].byte_size = 79; });
  refused("logits tensor does not exist", [](G g) { g.language->logits_output = 2; });
  refused("bf16 or f32", [](G g) { g.language->logits.type = DataType::Unknown; });
  refused("logits width", [](G g) { g.language->logits.width = UINT32_MAX; });
  refused("wider than", [](G g) { g.language->logits.vocabulary = 65; });
  refused("whole tiles", [](G g) { g.language->logits.width = 60; });
  refused("need 20 rows", [](G g) { g.language->logits.rows = 19; });
  refused("need 8589934591 rows", [](G g) { g.language->logits.rows_per_sequence = UINT32_MAX; });
  refused("share a logits row", [](G g) { g.language->logits.rows_per_sequence = 0; });
  refused("need 4096 bytes", [](G g) { g.outputs[0].byte_size = 4095; });
  refused("need 12 bytes", [](G g) { g.inputs[2].byte_size = 11; });
  refused("need 12 bytes", [](G g) { g.outputs[1].byte_size = 11; });
  refused("logits and its sampled tokens", [](G g) {
    g.outputs[0].type = DataType::U32;
    g.language->sampling->token_output = 0;
  });
  refused("neither logits nor tokens", [](G g) {
    g.language->logits_output.reset();
    g.language->sampling.reset();
  });
  CHECK(rig.device->load(good) == 2);
}

}  // namespace
}  // namespace calrt::test
