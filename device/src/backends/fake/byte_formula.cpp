#include "backends/fake/byte_formula.h"

#include <algorithm>
#include <array>

namespace calrt {
namespace {

constexpr std::size_t kFormulaStepBytes = 16 << 10;

/// state * factor + term.
struct Leap {
  std::uint32_t factor = 1664525U;
  std::uint32_t term = 1013904223U;
};

/// By 1, 2, 3, ... draws at once, so that neighbouring bytes do not wait for each other.
constexpr auto kLeaps = [] {
  std::array<Leap, 8> leaps{};
  for (std::size_t i = 1; i < leaps.size(); ++i) {
    leaps[i] = {leaps[i - 1].factor * leaps[0].factor,
                leaps[i - 1].term * leaps[0].factor + leaps[0].term};
  }
  return leaps;
}();

std::uint32_t draw_bytes(std::uint32_t state, std::span<std::byte> bytes) {
  std::size_t at = 0;
  for (; at + kLeaps.size() <= bytes.size(); at += kLeaps.size()) {
    const std::uint32_t start = state;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kLeaps.size(); ++i) {
      state = start * kLeaps[i].factor + kLeaps[i].term;
      bytes[at + i] = static_cast<std::byte>(state >> 24);
    }
  }
  for (; at < bytes.size(); ++at) {
    state = state * kLeaps[0].factor + kLeaps[0].term;
    bytes[at] = static_cast<std::byte>(state >> 24);
  }
  return state;
}

}  // namespace

bool ByteFormula::step(const FakeJob& tensors) {
  const std::size_t inputs = tensors.inputs.size();
  if (tensor_ == inputs + tensors.outputs.size()) return false;
  const std::size_t size =
      tensor_ < inputs ? tensors.inputs[tensor_].size() : tensors.outputs[tensor_ - inputs].size();
  const std::size_t count = std::min(kFormulaStepBytes, size - offset_);
  if (tensor_ < inputs) {
    std::uint32_t hash = state_;
    for (const std::byte byte : tensors.inputs[tensor_].subspan(offset_, count)) {
      hash = hash_in(hash, std::to_integer<std::uint32_t>(byte));
    }
    state_ = hash;
  } else {
    state_ = draw_bytes(state_, tensors.outputs[tensor_ - inputs].subspan(offset_, count));
  }
  offset_ += count;
  if (offset_ == size) ++tensor_, offset_ = 0;
  return true;
}

}  // namespace calrt
