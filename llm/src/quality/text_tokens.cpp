#include "quality/text_tokens.h"

#include <algorithm>

#include "quality/character_edges.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

constexpr std::uint64_t kTokensShownBefore = 12;
constexpr std::uint64_t kTokensShownAfter = 5;

/// Without the parts of characters at its ends.
std::string whole_characters(std::string_view bytes) {
  bytes.remove_prefix(end_of_character(bytes, 0));
  return std::string(bytes.substr(0, find_invalid_utf8(bytes)));
}

}  // namespace

TextTokens::TextTokens(const std::filesystem::path& path, Tokenizer tokenizer,
                       std::optional<Tokenizer> second, std::uint32_t vocabulary)
    : reader_(path),
      tokenizer_(std::move(tokenizer)),
      second_(std::move(second)),
      vocabulary_(vocabulary),
      encoder_(tokenizer_) {}

std::uint64_t TextTokens::read_to(std::uint64_t wanted) {
  while (!has_ended_ && end() < wanted + kTokensShownAfter) read_piece();
  return std::min(wanted, end());
}

void TextTokens::read_piece() {
  const std::string piece = reader_.next();
  if (second_ && encode_plain(*second_, piece) != encode_plain(tokenizer_, piece)) {
    fail(ErrorCode::BadInput,
         "the packages' tokenizers split {} differently, so their predictions cannot be compared; "
         "compare two builds of one model",
         reader_.name());
  }
  const std::uint64_t known = end();
  has_ended_ = piece.empty();
  has_ended_ ? encoder_.finish(tokens_) : encoder_.push(piece, tokens_);
  for (std::uint64_t index = known; index < end(); ++index) {
    const Token token = tokens_[index - first_];
    if (token < vocabulary_) continue;
    fail(ErrorCode::BadInput,
         "{} is token {}, {}, which is outside the vocabulary of {}; use the model's own tokenizer",
         describe(index), token, quote(tokenizer_.bytes_of(token)), vocabulary_);
  }
}

void TextTokens::forget_before(std::uint64_t index) {
  if (index <= first_ + kTokensShownBefore) return;
  const std::uint64_t kept = index - kTokensShownBefore;
  cursor_ = cursor_at(kept);
  tokens_.erase(tokens_.begin(), tokens_.begin() + static_cast<std::ptrdiff_t>(kept - first_));
  first_ = kept;
}

std::span<const Token> TextTokens::between(std::uint64_t begin, std::uint64_t stop) const {
  return std::span(tokens_).subspan(begin - first_, stop - begin);
}

std::string TextTokens::bytes_between(std::uint64_t begin, std::uint64_t stop) const {
  std::string bytes;
  for (const Token token : between(begin, stop)) bytes += tokenizer_.bytes_of(token);
  // Some tokenizers put a space before the text, which their decoder takes away again.
  if (begin == 0 && bytes.starts_with(' ') &&
      tokenizer_.decode(between(0, 1)) ==
          to_valid_utf8(tokenizer_.bytes_of(tokens_[0]).substr(1))) {
    bytes.erase(0, 1);
  }
  return bytes;
}

TextTokens::Cursor TextTokens::cursor_at(std::uint64_t index) const {
  Cursor cursor = cursor_;
  for (const char byte : bytes_between(first_, index)) {
    if (byte == '\n') {
      cursor = {cursor.line + 1, 0};
    } else if (!continues_character(byte)) {
      ++cursor.characters;
    }
  }
  return cursor;
}

void TextTokens::locate(TextPlace& place) const {
  const std::uint64_t index = place.index;
  const std::uint64_t first = index - std::min(index, kTokensShownBefore);
  const std::string around = bytes_between(first, std::min(end(), index + 1 + kTokensShownAfter));
  const std::size_t at = bytes_between(first, index).size();
  const std::size_t begin = start_of_character(around, at);
  const std::size_t stop = end_of_character(around, bytes_between(first, index + 1).size());
  const Cursor cursor = cursor_at(index);
  place.line = cursor.line;
  place.column = cursor.characters + (begin == at ? 1 : 0);
  place.token = tokens_[index - first_];
  place.before = whole_characters(around.substr(0, begin));
  place.text = whole_characters(around.substr(begin, stop - begin));
  place.after = whole_characters(around.substr(stop));
}

std::string TextTokens::describe(std::uint64_t index) const {
  TextPlace place{.index = index};
  locate(place);
  return fmt::format("line {}, column {} of {}", place.line, place.column, reader_.name());
}

}  // namespace calrt
