#pragma once

#include <cstdint>
#include <vector>

#include "calrt/data_type.h"

namespace calrt {

/// Windows that slide over a text's tokens. Each token is scored once, in the first that holds it.
struct TextWindows {
  std::vector<Token> opening;  ///< What each starts with: BOS, or nothing.
  std::uint32_t size = 0;      ///< With the opening.
  std::uint32_t stride = 0;

  /// Without an opening, nothing predicts the first token.
  std::uint32_t first_scored() const { return opening.empty() ? 1 : 0; }
  std::uint32_t text_tokens() const { return size - static_cast<std::uint32_t>(opening.size()); }

  /// Where the window begins in which the token at `index` is scored.
  std::uint64_t start_for(std::uint64_t index) const {
    return index < text_tokens() ? 0 : ((index - text_tokens()) / stride + 1) * stride;
  }
};

}  // namespace calrt
