#include "fuzz/device_script.h"

#include <array>
#include <functional>

#include "fuzz/targets.h"

namespace calrt::test {
namespace {

constexpr std::uint64_t kScriptBase = 0x10000;
constexpr std::uint64_t kScriptSpacing = 0x800;
constexpr AddressRange kScriptWeights{kScriptBase, 16};

Tensor script_tensor(std::uint64_t index, DataType type, std::uint64_t count) {
  const std::uint64_t ping = kScriptBase + (2 * index + 1) * kScriptSpacing;
  return {.name = "t" + std::to_string(index),
          .shape = {count},
          .type = type,
          .addresses = {ping, ping + kScriptSpacing},
          .byte_size = count * element_size(type)};
}

GraphDescription script_graph(DeviceScript script) {
  GraphDescription graph{
      .name = "g",
      .chips = 1,
      .inputs = {script_tensor(0, DataType::I32, 4), script_tensor(1, DataType::I32, 4)},
      .outputs = {script_tensor(2, DataType::Bf16, kTileRows * 32)},
      .csrs = {{"n", 0}, {"t", 4}},
      .programs = {{{.kind = ProgramKind::Stream, .file = "s", .chips = 1}, {std::byte{1}}}}};
  if (script == DeviceScript::OtherGraph) return graph;
  graph.language = LanguageContract{.phase = GraphPhase::Both,
                                    .positions_input = 1,
                                    .logits_output = 0,
                                    .logits = {.tiled = script == DeviceScript::Tiled,
                                               .row_per_token = true,
                                               .vocabulary = 30,
                                               .width = 32,
                                               .rows = kTileRows},
                                    .rows = {{0, 4}},
                                    .max_tokens = 4,
                                    .context_length = 8};
  if (script == DeviceScript::Sampling) {
    graph.inputs.push_back(script_tensor(3, DataType::F32, 1));
    graph.outputs.push_back(script_tensor(4, DataType::I32, 1));
    graph.language->sampling = DeviceSampling{.temperature_input = 2, .token_output = 1};
  }
  return graph;
}

}  // namespace

std::optional<Error> run_device_script(DeviceIo& device, DeviceScript script) {
  std::optional<Error> first;
  const auto attempt = [&](const std::function<void()>& call) {
    try {
      call();
    } catch (const Error& error) {
      expect_printable(error.what());
      if (!first) first = error;
    }
  };
  const GraphDescription graph = script_graph(script);
  const PackageDescription package{"p", "f", 1, {{kScriptBase, 0x8000}}, {{kScriptWeights, 1}}};
  const std::array<std::uint32_t, 4> words{0, 1, 2, 3};
  const auto bytes = std::as_bytes(std::span(words));
  std::array<std::byte, 64> logits{};
  GraphId loaded = 0;
  JobId job = 0;

  expect_printable(device.capabilities().name);
  attempt([&] { device.attach(package); });
  attempt([&] { device.write({0, kScriptWeights.address}, bytes); });
  attempt([&] { loaded = device.load(graph); });
  for (const Slot slot : {Slot::Ping, Slot::Pong}) {
    const auto at = [&](const Tensor& tensor) {
      return DeviceAddress{0, tensor.range(slot).address};
    };
    attempt([&] { device.write(at(graph.inputs[0]), bytes); });
    attempt([&] { device.copy(at(graph.inputs[0]), at(graph.inputs[1]), bytes.size()); });
    attempt([&] { job = device.submit(loaded, slot, std::array{CsrValue{0, 4}, CsrValue{4, 4}}); });
    attempt([&] { device.wait(job, std::chrono::seconds(1)); });
    const bool strided = slot == Slot::Pong && device.capabilities().strided_read;
    const Stride stride = strided ? Stride{kTileRowBytes, kTileBytes} : Stride{};
    attempt([&] { device.read(at(graph.outputs[0]), logits, stride); });
    if (graph.language) attempt([&] { device.reset_row(0); });
  }
  attempt([&] { device.attach(package); });
  attempt([&] { device.reset(); });
  return first;
}

}  // namespace calrt::test
