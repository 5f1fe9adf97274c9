#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "text/tokenizer/components.h"
#include "text/tokenizer/vocabulary.h"

namespace calrt {

/// A tokenizer.json's "decoder", worked out in advance for every token.
class TokenDecoder {
 public:
  TokenDecoder(const std::optional<JsonField>& component, const Vocabulary& vocabulary);

  /// Empty for an id that no token has.
  std::string_view bytes_of(Token id) const;

  /// Whether a text loses one leading space.
  bool strips_space() const { return strips_space_; }

  /// Whether each byte of an ill-formed character becomes U+FFFD, rather than all of them one.
  bool replaces_each_byte() const { return byte_fallback_; }

 private:
  void read_steps(const std::vector<JsonField>& steps);
  std::string decode(std::string_view spelling, bool in_model) const;

  bool byte_level_ = false;
  std::optional<Replacement> replacement_;
  bool byte_fallback_ = false;
  bool strips_space_ = false;
  std::string bytes_;
  std::vector<std::size_t> offsets_;  ///< By id, and then the end.
};

}  // namespace calrt
