#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/dort/run_folder.h"
#include "calrt/description.h"

namespace calrt {

/// The column of the one largest logit; nothing if there are several, or a NaN.
std::optional<Token> single_largest(std::span<const float> row);

/// The outputs that one call of dort left, a file for each step. dort does not say which tokens it
/// chose, so a step counts only while each token before it was the only one it could have chosen.
class StepDumps {
 public:
  /// Starts at the prefill's dump, which must be whole.
  StepDumps(std::shared_ptr<const RunFolder> folder, const GraphDescription& prefill,
            std::uint32_t prompt_tokens, std::uint32_t steps);

  /// The current step's logits, padding included.
  std::span<const float> logits() const { return row_; }

  /// Goes on to the step that follows `token`. If there is none to trust, returns why.
  std::optional<std::string> follow(Token token, const GraphDescription& decode);

 private:
  void read_row(const std::filesystem::path& file, const LogitsLayout& layout, std::uint32_t row);

  std::shared_ptr<const RunFolder> folder_;
  std::uint32_t step_ = 0;
  std::uint32_t steps_;
  std::vector<float> row_;
};

}  // namespace calrt
