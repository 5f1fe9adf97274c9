#pragma once

// clang-format off
#include "support/simd_targets.h"
#include <hwy/targets.h>
// clang-format on

#include <array>
#include <cstring>
#include <limits>
#include <vector>

#include "calrt/llm/logits.h"
#include "harness/check.h"

namespace calrt::test {

inline constexpr float kInf = std::numeric_limits<float>::infinity();
inline constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

struct RowForm {
  const char* name;
  DataType type;
  bool tiled;
};

inline constexpr std::array<RowForm, 4> kRowForms{{{"flat bf16", DataType::Bf16, false},
                                                   {"tiled bf16", DataType::Bf16, true},
                                                   {"flat f32", DataType::F32, false},
                                                   {"tiled f32", DataType::F32, true}}};

/// Values stored as one row of a tensor, at an odd address and by the package format's own formula.
/// All other bytes would win an argmax, and the tensor ends with the last value. A bf16 row keeps
/// the high half of each value.
class StoredRow {
 public:
  StoredRow(const std::vector<float>& values, const RowForm& form, std::uint32_t row = 1)
      : row_(row) {
    const auto count = static_cast<std::uint32_t>(values.size());
    const std::size_t size = element_size(form.type);
    const std::size_t per_tile = kTileRowBytes / size;
    const std::size_t width = (count / per_tile + 2) * per_tile;
    layout_ = {form.type, form.tiled, true, count, static_cast<std::uint32_t>(width), row + 1};
    const auto index = [&](std::size_t column) {
      if (!form.tiled) return row * width + column;
      return (row / 16) * width * 16 + (column / per_tile) * 16 * per_tile + (row % 16) * per_tile +
             column % per_tile;
    };
    bytes_.assign(1 + (index(count - 1) + 1) * size, '\x7F');
    for (std::size_t column = 0; column < count; ++column) {
      const char* const end = reinterpret_cast<const char*>(&values[column] + 1);
      std::memcpy(&bytes_[1 + index(column) * size], end - size, size);
    }
  }

  LogitsView view() const { return {std::as_bytes(std::span(bytes_)).subspan(1), layout_, row_}; }

 private:
  std::vector<char> bytes_;
  LogitsLayout layout_;
  std::uint32_t row_;
};

/// Calls `body` with each instruction set that is compiled in and that this processor has.
template <typename Body>
void for_each_simd_target(const Body& body) {
  struct Restore {
    ~Restore() { hwy::SetSupportedTargetsForTest(0); }
  } restore;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO("on ", std::string_view(hwy::TargetName(target)));
    hwy::SetSupportedTargetsForTest(target);
    body();
  }
}

/// Calls `body` with a view of `values` in each form, on each instruction set.
template <typename Body>
void for_each_view(const std::vector<float>& values, const Body& body, std::uint32_t row = 1) {
  for (const RowForm& form : kRowForms) {
    INFO("as ", std::string_view(form.name));
    const StoredRow stored(values, form, row);
    for_each_simd_target([&] { body(stored.view()); });
  }
}

}  // namespace calrt::test
