#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "text/tokenizer/bpe_model.h"

namespace calrt {

/// Collects the tokens of one text, word by word. It remembers the short words of that text, so
/// nothing is shared among threads and no text bears on the time that another takes.
class WordEncoder {
 public:
  /// `text_bytes` sizes the memory; more text than that is still encoded. Any call may throw
  /// ContextFull once there are more than `max_tokens`, and finish() does at the latest.
  WordEncoder(const BpeModel& model, std::size_t text_bytes, std::size_t max_tokens);

  void add_token(Token token);
  void add_word(std::string_view word);
  /// Adds the words that `text` starts with.
  void add_words(std::string_view text, std::span<const std::uint32_t> ends);

  std::vector<Token> finish();

 private:
  /// Up to 15 bytes, padded with zeros, and then their number.
  using Key = std::array<std::uint64_t, 2>;
  static constexpr std::size_t kMaxKeyBytes = sizeof(Key) - 1;

  struct Remembered {
    Key key;
    /// The tokens if they fit, and otherwise first of all their place in `tokens_`.
    std::array<Token, 3> tokens;
    std::uint32_t count;
  };

  // `limit` is how far memory may be read: to the word's end at least.
  static Key key_of(std::string_view word, const char* limit);
  void add(std::string_view word, const char* limit);
  void add_short(std::string_view word, const char* limit);
  void add_long(std::string_view word, const char* limit);
  Token* room_for(std::size_t count);
  void check_limit(std::size_t to_come = 0) const;

  const BpeModel& model_;
  std::size_t max_tokens_;
  std::vector<Remembered> remembered_;
  int hash_shift_;
  std::vector<Token> tokens_;  ///< The first `count_` are the result so far.
  std::size_t count_ = 0;
};

}  // namespace calrt
