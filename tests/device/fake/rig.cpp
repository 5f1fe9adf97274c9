#include "rig.h"

#include <algorithm>
#include <cstring>

namespace calrt::test {
namespace {

constexpr std::uint32_t kRows = 3;

/// Each `place` is a different 16 MiB of memory.
Tensor tensor_at(std::uint64_t place, std::string name, DataType type, std::uint64_t size) {
  const std::uint64_t ping = kDram.address + ((place + 32) << 24);
  return {.name = std::move(name),
          .type = type,
          .addresses = {ping, ping + (1 << 23)},
          .byte_size = size};
}

GraphDescription empty_graph(std::string name) {
  return {.name = std::move(name),
          .chips = 0b11,
          .programs = {{{.kind = ProgramKind::Image, .file = "core.elf"}, counting_bytes(8)},
                       {{.kind = ProgramKind::Stream, .slot = Slot::Ping}, counting_bytes(4)},
                       {{.kind = ProgramKind::Stream, .slot = Slot::Pong}, counting_bytes(4)}}};
}

}  // namespace

Bytes counting_bytes(std::size_t size) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>(i % 251 + 1);
  return bytes;
}

PackageDescription small_package() {
  return {.chips = 0b11, .reservations = {kDram, {0x1000, 20}}, .weights = {{kWeights, 0b11}}};
}

GraphDescription language_graph(GraphPhase phase, bool tiled, DataType type, std::uint32_t width) {
  const bool decodes = phase == GraphPhase::Decode;
  const std::uint64_t place = static_cast<std::uint64_t>(phase) * 8;
  const std::uint32_t rows = tiled ? 32 : kChunk;
  GraphDescription graph = empty_graph(decodes ? "decode" : "prefill");
  graph.inputs = {tensor_at(place, "ids", DataType::I32, kChunk * 8),
                  tensor_at(place + 1, "pos", DataType::I32, kChunk * 8)};
  graph.outputs = {tensor_at(place + 2, "out", type, element_size(type) * rows * width + 100)};
  graph.language = {.phase = phase,
                    .positions_input = 1,
                    .logits_output = 0,
                    .logits = {type, tiled, tiled, kVocabulary, width, rows},
                    .max_tokens = decodes ? 1 : kChunk,
                    .context_length = kContext};
  for (std::uint64_t row = 0; row < kRows; ++row) {
    graph.language->rows.push_back({0x100 + 4 * row, 0x140 + 4 * row});
    graph.csrs.push_back({.offset = 0x100 + 4 * row});
    graph.csrs.push_back({.offset = 0x140 + 4 * row});
  }
  return graph;
}

GraphDescription with_sampling(GraphDescription graph, DataType type) {
  graph.inputs.push_back(tensor_at(30, "temperature", DataType::F32, kRows * 4));
  graph.outputs.push_back(tensor_at(31, "token", type, kRows * element_size(type)));
  graph.language->sampling = {.temperature_input = 2, .token_output = 1};
  return graph;
}

GraphDescription plain_graph() {
  GraphDescription graph = empty_graph("blend");
  graph.inputs = {tensor_at(40, "a", DataType::U8, 8), tensor_at(41, "b", DataType::U8, 4)};
  graph.outputs = {tensor_at(42, "x", DataType::U8, 6), tensor_at(43, "y", DataType::U8, 10)};
  graph.csrs = {{.offset = 0x10}};
  return graph;
}

Rig::Rig(std::shared_ptr<DeviceIo> io, std::vector<GraphDescription> descriptions)
    : device(std::move(io)), graphs(std::move(descriptions)) {
  deploy();
}

Rig::Rig(std::shared_ptr<DeviceIo> io)
    : Rig(std::move(io),
          {language_graph(GraphPhase::Prefill), language_graph(GraphPhase::Decode)}) {}

void Rig::deploy() {
  device->attach(small_package());
  for (const std::uint32_t chip : {0, 1}) {
    device->write({chip, kWeights.address}, counting_bytes(kWeights.size));
  }
  for (const GraphDescription& graph : graphs) device->load(graph);
}

std::vector<CsrValue> Rig::stage(GraphId graph, Slot slot, const std::vector<Feed>& feeds) {
  const LanguageContract& contract = *graphs[graph].language;
  const auto put = [&](const Tensor& tensor, std::uint64_t word, std::uint64_t value) {
    const std::size_t size = element_size(tensor.type);
    device->write({0, tensor.range(slot).address + word * size},
                  std::as_bytes(std::span(&value, 1)).first(size));
  };
  std::vector<CsrValue> csrs;
  for (const Feed& feed : feeds) {
    const auto count = static_cast<std::uint32_t>(feed.tokens.size());
    const std::uint32_t first = contract.phase != GraphPhase::Prefill && count == 1 ? feed.row : 0;
    for (std::uint32_t i = 0; i < count; ++i) {
      put(graphs[graph].inputs[0], first + i, feed.tokens[i]);
      put(graphs[graph].inputs[1], first + i,
          feed.positions.empty() ? feed.past + i : feed.positions[i]);
    }
    csrs.push_back({contract.rows[feed.row].new_tokens, count});
    csrs.push_back({contract.rows[feed.row].total_tokens, feed.past + count});
  }
  return csrs;
}

JobId Rig::submit(GraphId graph, Slot slot, const std::vector<Feed>& feeds) {
  return device->submit(graph, slot, stage(graph, slot, feeds));
}

void Rig::run(GraphId graph, const std::vector<Feed>& feeds) {
  device->wait(submit(graph, Slot::Ping, feeds), kPatient);
}

Bytes Rig::read(DeviceAddress from, std::size_t size, Stride stride) {
  Bytes bytes(size, std::byte{0xEE});
  device->read(from, bytes, stride);
  return bytes;
}

Bytes Rig::read(const Tensor& tensor, Slot slot) {
  return read(address_of(tensor, slot), tensor.byte_size);
}

std::vector<float> Rig::logits(GraphId graph, std::uint32_t row, Slot slot) {
  const LogitsLayout& layout = graphs[graph].language->logits;
  const Bytes bytes = read(graphs[graph].outputs[0], slot);
  const std::size_t size = element_size(layout.type);
  const std::size_t w = 32 / size;
  std::vector<float> values(layout.vocabulary);
  for (std::size_t column = 0; column < values.size(); ++column) {
    const std::size_t index = layout.tiled ? row / 16 * layout.width * 16 + column / w * 16 * w +
                                                 row % 16 * w + column % w
                                           : std::size_t{row} * layout.width + column;
    std::memcpy(reinterpret_cast<std::byte*>(&values[column]) + 4 - size, &bytes[index * size],
                size);
  }
  return values;
}

Token Rig::best(GraphId graph, std::uint32_t row, Slot slot) {
  const std::vector<float> values = logits(graph, row, slot);
  const auto top = std::ranges::max_element(values);
  CHECK(*top == 8);
  return static_cast<Token>(top - values.begin());
}

Tokens Rig::generate(const Tokens& prompt, std::size_t count) {
  device->reset_row(0);
  run(0, {{.tokens = prompt}});
  Tokens tokens{best(0)};
  for (auto past = static_cast<std::uint32_t>(prompt.size()); tokens.size() < count; ++past) {
    run(1, {{.past = past, .tokens = {tokens.back()}}});
    tokens.push_back(best(1));
  }
  return tokens;
}

}  // namespace calrt::test
