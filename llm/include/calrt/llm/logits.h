#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "calrt/logits_layout.h"

namespace calrt {

/// One row of logits, read in place. It owns nothing, and padding columns are no part of it.
class LogitsView {
 public:
  LogitsView() = default;
  explicit LogitsView(std::span<const Bf16> row);
  explicit LogitsView(std::span<const float> row);

  /// Row `row` of an output tensor's bytes, which need no alignment. InvalidArgument if the layout
  /// is inconsistent or the bytes end before the row does.
  LogitsView(std::span<const std::byte> tensor, const LogitsLayout& layout, std::uint32_t row = 0);

  std::uint32_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  DataType type() const { return type_; }
  /// Whether the row is spread over tiles, 32 bytes in every 512.
  bool tiled() const { return tiled_; }
  /// The first logit's bytes.
  const std::byte* data() const { return data_; }

  /// The first `count` logits, or all if there are fewer.
  LogitsView first(std::uint32_t count) const;

  /// One logit. InvalidArgument if `token` is not below size().
  float at(Token token) const;

  /// Exact. `out` must have size() elements.
  void to_floats(std::span<float> out) const;
  std::vector<float> to_floats() const;

  /// The token with the largest logit. NaN never wins, -0 equals +0, and ties go to the lowest id.
  /// InvalidLogits if every logit is NaN or minus infinity.
  Token argmax() const;

 private:
  const std::byte* data_ = nullptr;
  std::uint32_t size_ = 0;
  DataType type_ = DataType::Bf16;
  bool tiled_ = false;
};

}  // namespace calrt
