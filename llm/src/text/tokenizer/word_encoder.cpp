#include "text/tokenizer/word_encoder.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "support/fail.h"
#include "text/text.h"
#include "text/tokenizer/characters.h"

namespace calrt {
namespace {

constexpr std::size_t kTextBytesPerRememberedWord = 32;
constexpr std::size_t kMaxRememberedWords = 16384;  // 512 KiB, to stay in a core's own cache.

// By length: the bits of two 64-bit words that so many bytes fill.
constexpr auto kWordKeyMasks = [] {
  std::array<std::array<std::uint64_t, 2>, 16> masks{};
  for (std::size_t length = 0; length < masks.size(); ++length) {
    for (std::size_t i = 0; i < length; ++i) masks[length][i / 8] |= 0xFFULL << (i % 8 * 8);
  }
  return masks;
}();

}  // namespace

WordEncoder::WordEncoder(const BpeModel& model, std::size_t text_bytes, std::size_t max_tokens)
    : model_(model),
      max_tokens_(max_tokens),
      remembered_(std::bit_ceil(
          std::min(text_bytes / kTextBytesPerRememberedWord + 2, kMaxRememberedWords))),
      hash_shift_(64 - std::countr_zero(remembered_.size())) {
  tokens_.reserve(std::min(text_bytes / 2, max_tokens));
}

void WordEncoder::check_limit(std::size_t to_come) const {
  if (count_ + to_come <= max_tokens_) return;
  fail(ErrorCode::ContextFull, "the text has more than {}; shorten it",
       count_of(max_tokens_, "token"));
}

inline Token* WordEncoder::room_for(std::size_t count) {
  if (tokens_.size() - count_ < count) {
    check_limit();
    tokens_.resize(count_ + count + 256);
  }
  return tokens_.data() + count_;
}

inline WordEncoder::Key WordEncoder::key_of(std::string_view word, const char* limit) {
  Key key{};
  if (limit - word.data() >= static_cast<std::ptrdiff_t>(sizeof key)) {
    const auto& masks = kWordKeyMasks[word.size()];
    key = {load_eight_bytes(word.data()) & masks[0], load_eight_bytes(word.data() + 8) & masks[1]};
  } else {
    for (std::size_t i = 0; i < word.size(); ++i) {
      key[i / 8] |= std::uint64_t{static_cast<unsigned char>(word[i])} << (i % 8 * 8);
    }
  }
  key[1] |= std::uint64_t{word.size()} << 56;
  return key;
}

[[gnu::always_inline]] inline void WordEncoder::add_short(std::string_view word,
                                                          const char* limit) {
  const Key key = key_of(word, limit);
  const std::uint64_t hash = key[0] * 0x9E37'79B9'7F4A'7C15 + key[1] * 0xC2B2'AE3D'27D4'EB4F;
  Remembered& known = remembered_[hash >> hash_shift_];
  Token* out = room_for(kMaxKeyBytes);
  if (known.key[0] != key[0] || known.key[1] != key[1]) {
    const auto count = static_cast<std::uint32_t>(model_.encode(word, out));
    const Token first = count <= known.tokens.size() ? out[0] : static_cast<Token>(count_);
    known = {key, {first, out[1], out[2]}, count};
  } else if (known.count <= known.tokens.size()) {
    std::memcpy(out, known.tokens.data(), sizeof known.tokens);
  } else {
    std::copy_n(&tokens_[known.tokens[0]], known.count, out);
  }
  count_ += known.count;
}

void WordEncoder::add_long(std::string_view word, const char* limit) {
  for (std::size_t begin = 0, end = 1; begin < word.size(); begin = end++) {
    while (end < word.size() && !model_.can_cut(word[end - 1], word[end])) ++end;
    const std::string_view part(&word[begin], end - begin);
    if (part.size() <= kMaxKeyBytes) {
      add_short(part, limit);
    } else {
      // One word can be the whole text, and merging it cannot stop halfway.
      if (count_ + part.size() > max_tokens_) check_limit(model_.fewest_tokens(part));
      count_ += model_.encode(part, room_for(part.size()));
    }
  }
}

[[gnu::always_inline]] inline void WordEncoder::add(std::string_view word, const char* limit) {
  if (!model_.unmerged_words().empty()) {
    if (const auto token = model_.unmerged_words().find(word)) return add_token(*token);
  }
  if (word.size() <= kMaxKeyBytes) {
    add_short(word, limit);
  } else {
    add_long(word, limit);
  }
}

void WordEncoder::add_token(Token token) {
  *room_for(1) = token;
  ++count_;
}

void WordEncoder::add_word(std::string_view word) { add(word, word.data() + word.size()); }

void WordEncoder::add_words(std::string_view text, std::span<const std::uint32_t> ends) {
  std::uint32_t begin = 0;
  for (const std::uint32_t end : ends) {
    add({text.data() + begin, end - begin}, text.data() + text.size());
    begin = end;
  }
}

std::vector<Token> WordEncoder::finish() {
  check_limit();
  tokens_.resize(count_);
  return std::move(tokens_);
}

}  // namespace calrt
