#pragma once

#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "json/json.h"

namespace calrt {

class RegexBudget;
class WordEncoder;

/// A tokenizer.json's "pre_tokenizer", which cuts text into the words that the model encodes.
class PreTokenizer {
 public:
  struct Piece {
    std::string_view text;
    bool is_first;  ///< Nothing comes before it, not even an added token.
  };
  /// The steps after some step, and the encoder behind them.
  class Rest;
  using Step = std::function<void(Piece, const Rest&)>;

  explicit PreTokenizer(const std::optional<JsonField>& component);

  /// Whether the model's tokens spell bytes in GPT-2's alphabet, and not characters.
  bool is_byte_level() const { return byte_level_; }

  void split(Piece piece, WordEncoder& encoder, RegexBudget& budget) const;

 private:
  std::vector<Step> steps_;
  bool byte_level_ = false;
};

}  // namespace calrt
