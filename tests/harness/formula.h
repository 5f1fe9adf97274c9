#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "calrt/data_type.h"

// The fake device's formula, written from its documentation and sharing no code with it.
namespace calrt::test {

/// The best token after `history`, whose positions are 0, 1, 2 and so on.
Token formula_best(const std::vector<Token>& history, std::uint32_t vocabulary);

/// The same with any positions.
Token formula_best(const std::vector<Token>& history, const std::vector<std::uint32_t>& positions,
                   std::uint32_t vocabulary);

/// The `count` tokens that greedy decoding adds to `prompt`.
std::vector<Token> formula_tokens(const std::vector<Token>& prompt, std::size_t count,
                                  std::uint32_t vocabulary);

}  // namespace calrt::test
