#include "harness/formula.h"

#include <numeric>

namespace calrt::test {

Token formula_best(const std::vector<Token>& history, const std::vector<std::uint32_t>& positions,
                   std::uint32_t vocabulary) {
  constexpr std::uint64_t kModulus = 1ULL << 32;
  std::uint64_t h = 2166136261;
  for (std::size_t i = 0; i < history.size(); ++i) {
    h = (h ^ history[i]) * 16777619 % kModulus;
    h = (h ^ positions.at(i)) * 16777619 % kModulus;
  }
  return static_cast<Token>(h / 256 % vocabulary);
}

Token formula_best(const std::vector<Token>& history, std::uint32_t vocabulary) {
  std::vector<std::uint32_t> positions(history.size());
  std::iota(positions.begin(), positions.end(), 0U);
  return formula_best(history, positions, vocabulary);
}

std::vector<Token> formula_tokens(const std::vector<Token>& prompt, std::size_t count,
                                  std::uint32_t vocabulary) {
  std::vector<Token> history = prompt;
  for (std::size_t i = 0; i < count; ++i) history.push_back(formula_best(history, vocabulary));
  return {history.begin() + static_cast<std::ptrdiff_t>(prompt.size()), history.end()};
}

}  // namespace calrt::test
