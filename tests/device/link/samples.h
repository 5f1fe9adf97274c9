#pragma once

#include <string>
#include <vector>

#include "calls/wire.h"
#include "calrt/description.h"
#include "support/fail.h"

namespace calrt::test {

using Bytes = std::vector<std::byte>;

inline constexpr std::chrono::seconds kAmpleTime{60};

template <typename Value>
Bytes encoded(const Value& value) {
  return encode(value, kFirstLinkVersion);
}

inline std::string hex_of(std::span<const std::byte> bytes) {
  std::string text;
  for (const std::byte byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned>(byte));
  return text;
}

/// 100 bytes of weights at address 1000 on chiplets 0 and 1.
inline PackageDescription sample_package() {
  return {.path = "/models/caf\xC3\xA9",
          .fingerprint = "first",
          .chips = 0b11,
          .reservations = {{0, 1 << 20}},
          .weights = {{{1000, 100}, 0b11}}};
}

/// It has two KV rows, and a value in every kind of field.
inline GraphDescription sample_graph(std::string name = "decode") {
  const Tensor tensor{"ids", {2, 1}, DataType::I32, "s32", {4096, 8192}, 8, 7};
  return {.name = std::move(name),
          .chips = 0b11,
          .inputs = {tensor},
          .outputs = {tensor},
          .csrs = {{"cur_seq_len[0]", 16, 3}},
          .programs = {{{ProgramKind::Stream, "a.bin", 0b1, Slot::Pong, "dram", 9}, Bytes(5)}},
          .language = LanguageContract{.phase = GraphPhase::Both,
                                       .logits_output = 0,
                                       .logits = {.tiled = true, .vocabulary = 10, .width = 16},
                                       .sampling = DeviceSampling{1, 2},
                                       .rows = {{0, 4}, {8, 12}},
                                       .context_length = 64}};
}

}  // namespace calrt::test
