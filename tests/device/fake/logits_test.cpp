#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "harness/formula.h"
#include "rig.h"

namespace calrt::test {
namespace {

const Tokens kPrompt{7, 8, 9, 1, 2, 3, 4, 5, 6, 49, 0, 11, 12, 13, 14, 15, 16, 17};

Tokens prefix(std::size_t count) { return {kPrompt.begin(), kPrompt.begin() + count}; }

/// Every type and layout, each with a row per token.
std::vector<GraphDescription> every_layout(std::uint32_t width) {
  std::vector<GraphDescription> graphs;
  for (const bool tiled : {false, true}) {
    for (const DataType type : {DataType::Bf16, DataType::F32}) {
      graphs.push_back(language_graph(GraphPhase::Prefill, tiled, type, width));
      graphs.back().language->logits.row_per_token = true;
    }
  }
  return graphs;
}

TEST_CASE("the harness's formula gives the values that Python gives") {
  CHECK(formula_tokens({7, 8, 9}, 4, 512) == Tokens{0, 392, 484, 350});
  CHECK(formula_tokens({151'935}, 2, 151'936) == Tokens{68380, 42895});
}

TEST_CASE("greedy decoding follows the formula") {
  CHECK(Rig().generate({7, 8, 9}, 32) == formula_tokens({7, 8, 9}, 32, kVocabulary));
}

TEST_CASE("positions count as they are given") {
  Rig rig;
  const std::vector<std::uint32_t> positions{900, 0, 0xFFFFFFFF};
  rig.run(0, {{.tokens = {7, 8, 9}, .positions = positions}});
  CHECK(rig.best(0) == formula_best({7, 8, 9}, positions, kVocabulary));
  CHECK(rig.best(0) != formula_best({7, 8, 9}, kVocabulary));
}

TEST_CASE("the best logit is 8, and the others are varied, within 4, and change with the history") {
  Rig rig;
  rig.run(0, {{.tokens = {7}}});
  std::vector<float> values = rig.logits(0);
  rig.run(0, {{.past = 1, .tokens = {7}}});
  const std::vector<float> next = rig.logits(0);
  std::size_t same = 0;
  for (std::size_t i = 0; i < kVocabulary; ++i) same += values[i] == next[i] ? 1 : 0;
  CHECK(same < 5);
  CHECK(std::erase(values, 8.0F) == 1);
  CHECK(std::ranges::all_of(values, [](float value) { return std::abs(value) <= 4; }));
  CHECK(std::set(values.begin(), values.end()).size() > 40);
}

TEST_CASE("logits depend on the history alone: not on chunks, KV row, slot, type or layout") {
  Rig single;
  std::vector<std::vector<float>> expected;
  for (std::uint32_t i = 0; i < kPrompt.size(); ++i) {
    single.submit(1, Slot::Pong, {{.row = 2, .past = i, .tokens = {kPrompt[i]}}});
    single.device->wait(i + 1, kPatient);
    expected.push_back(single.logits(1, 2, Slot::Pong));
    CHECK(single.best(1, 2, Slot::Pong) == formula_best(prefix(i + 1), kVocabulary));
  }
  for (const GraphDescription& graph : every_layout(64)) {
    Rig whole(graph);
    whole.run(0, {{.row = 1, .tokens = kPrompt}});
    for (std::uint32_t i = 0; i < kPrompt.size(); ++i) CHECK(whole.logits(0, i) == expected[i]);
  }
}

TEST_CASE("every byte that is no valid logit of this job is 0x7F") {
  for (const GraphDescription& graph : every_layout(64)) {
    Rig rig(graph);
    rig.run(0, {{.tokens = kPrompt}});
    rig.run(0, {{.past = 18, .tokens = {1, 2}}});
    const LogitsLayout& layout = graph.language->logits;
    Bytes bytes = rig.read(graph.outputs[0]);
    for (std::uint32_t row = 0; row < 2; ++row) {
      CHECK(std::ranges::max(rig.logits(0, row)) == 8);
      for (std::uint32_t column = 0; column < kVocabulary; ++column) {
        std::memset(&bytes[layout.offset_of(row, column)], 0x7F, element_size(layout.type));
      }
    }
    CHECK(bytes == Bytes(bytes.size(), std::byte{0x7F}));
  }
}

TEST_CASE("a decode job serves any rows, and leaves the idle ones alone") {
  GraphDescription graph = language_graph(GraphPhase::Decode);
  graph.language->logits.rows_per_sequence = 4;
  Rig rig(graph);
  rig.run(0, {{.row = 0, .tokens = {5}}, {.row = 1, .tokens = {6}}});
  rig.run(0, {{.row = 0, .past = 1, .tokens = {7}}, {.row = 2, .tokens = {8}}});
  CHECK(rig.best(0, 0) == formula_best({5, 7}, kVocabulary));
  CHECK(rig.logits(0, 4)[0] > 1e38);
  CHECK(rig.best(0, 8) == formula_best({8}, kVocabulary));
  rig.run(0, {{.row = 1, .past = 1, .tokens = {9}}});
  CHECK(rig.best(0, 4) == formula_best({6, 9}, kVocabulary));
}

TEST_CASE("one graph can serve both phases, with 64-bit tokens") {
  GraphDescription graph = language_graph(GraphPhase::Both);
  graph.inputs[0].type = graph.inputs[1].type = DataType::I64;
  Rig rig(graph);
  rig.run(0, {{.row = 2, .tokens = {1, 2, 3}}});
  CHECK(rig.best(0, 0) == formula_best({1, 2, 3}, kVocabulary));
  rig.run(0, {{.row = 1, .tokens = {9}}, {.row = 2, .past = 3, .tokens = {4}}});
  CHECK(rig.best(0, 1) == formula_best({9}, kVocabulary));
  CHECK(rig.best(0, 2) == formula_best({1, 2, 3, 4}, kVocabulary));
}

TEST_CASE("a graph that samples on the device gives the best token") {
  for (const DataType type : {DataType::I32, DataType::I64}) {
    GraphDescription graph = with_sampling(language_graph(GraphPhase::Both), type);
    if (type == DataType::I64) graph.language->logits_output.reset();
    Rig rig(graph);
    const std::size_t size = element_size(type);
    const auto only = [&](std::size_t word, std::uint64_t token) {
      Bytes bytes(3 * size, std::byte{0x7F});
      std::memcpy(&bytes[word * size], &token, size);
      return bytes;
    };
    rig.run(0, {{.row = 2, .tokens = {1, 2}}});
    CHECK(rig.read(graph.outputs[1]) == only(0, formula_best({1, 2}, kVocabulary)));
    rig.run(0, {{.row = 2, .past = 2, .tokens = {3}}});
    CHECK(rig.read(graph.outputs[1]) == only(2, formula_best({1, 2, 3}, kVocabulary)));
  }
}

TEST_CASE("a rewind forgets the tokens after it, and leaves earlier outputs as they were") {
  GraphDescription graph = language_graph(GraphPhase::Prefill);
  graph.language->rewindable = true;
  Rig rig(graph);
  rig.submit(0, Slot::Ping, {{.tokens = {1, 2, 3, 4}}});
  rig.device->wait(rig.submit(0, Slot::Pong, {{.past = 2, .tokens = {9}}}), kPatient);
  CHECK(rig.best(0, 0, Slot::Pong) == formula_best({1, 2, 9}, kVocabulary));
  CHECK(rig.best(0, 0, Slot::Ping) == formula_best({1, 2, 3, 4}, kVocabulary));
}

TEST_CASE("outputs behave as plain memory under any read, write and copy") {
  std::mt19937 random(5);
  const auto below = [&](std::size_t limit) { return std::size_t{random() % limit}; };
  // Wide enough that a row passes the end of the table of values, and of a batch of tiles.
  for (GraphDescription& graph : every_layout(4800)) {
    graph.language->logits.vocabulary = 4700;
    Rig rig(graph);
    rig.run(0, {{.tokens = kPrompt}});
    Bytes model = rig.read(graph.outputs[0]);
    const std::uint64_t base = graph.outputs[0].addresses[0];
    const auto check_read = [&](std::size_t offset, std::size_t size, Stride stride) {
      Bytes expected(size);
      for (std::size_t i = 0; i < size; ++i) {
        expected[i] = model.at(offset + i / stride.run * stride.step + i % stride.run);
      }
      CHECK(rig.read({0, base + offset}, size, stride) == expected);
    };
    for (int round = 0; round < 400; ++round) {
      check_read(below(model.size() - 3000), below(3000), {1, 1});
      check_read(below(model.size() - 3000), below(100), {1 + below(9), 9 + below(9)});
      check_read(below((model.size() - 60'000) / 32) * 32, below(3200), {32, 512});
      if (round < 50) continue;
      const std::size_t offset = below(model.size() - 20);
      const Bytes bytes = counting_bytes(below(20));
      rig.device->write({0, base + offset}, bytes);
      std::ranges::copy(bytes, model.begin() + offset);
    }
    rig.device->copy({0, base}, {1, kSpare.address}, model.size());
    CHECK(rig.read({1, kSpare.address}, model.size()) == model);
  }
}

TEST_CASE("graphs may take turns at the same addresses") {
  const GraphDescription prefill = language_graph(GraphPhase::Prefill, true, DataType::Bf16, 64);
  GraphDescription decode = language_graph(GraphPhase::Decode);
  const std::uint64_t shared = prefill.outputs[0].addresses[0];
  decode.inputs[0].addresses[0] = shared;
  decode.outputs[0].addresses[0] = shared + 1000;
  Rig rig(std::make_shared<FakeDevice>(), {prefill, decode});
  rig.run(0, {{.tokens = kPrompt}});
  Bytes expected = rig.read(prefill.outputs[0]);
  rig.run(1, {{.row = 1, .tokens = {5}}});
  CHECK(rig.best(1, 1) == formula_best({5}, kVocabulary));
  std::ranges::copy(rig.read(decode.outputs[0]), expected.begin() + 1000);
  std::memcpy(&expected[4], "\5\0\0\0", 4);
  CHECK(rig.read(prefill.outputs[0]) == expected);
}

TEST_CASE("another graph's outputs are the documented function of its inputs") {
  Rig rig(plain_graph());
  const GraphDescription& graph = rig.graphs[0];
  rig.device->write(address_of(graph.inputs[0], Slot::Pong), counting_bytes(8));
  rig.device->write(address_of(graph.inputs[1], Slot::Pong), counting_bytes(4));
  rig.device->wait(rig.device->submit(0, Slot::Pong, {}), kPatient);
  const auto as_numbers = [&](const Tensor& tensor) {
    std::vector<int> numbers;
    for (const std::byte byte : rig.read(tensor, Slot::Pong)) numbers.push_back(int(byte));
    return numbers;
  };
  // From the formula in docs/testing.md, in Python.
  CHECK(as_numbers(graph.outputs[0]) == std::vector{209, 194, 94, 98, 116, 209});
  CHECK(as_numbers(graph.outputs[1]) == std::vector{218, 239, 91, 252, 185, 120, 139, 77, 52, 84});
}

}  // namespace
}  // namespace calrt::test
