#include "quality/piecewise_encoder.h"

#include <algorithm>
#include <span>

#include "quality/character_edges.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::ptrdiff_t kHeldBackTokens = 256;
constexpr std::ptrdiff_t kAgreeingTokens = 2 * kHeldBackTokens;
constexpr std::ptrdiff_t kKeptTokens = 3 * kHeldBackTokens;

/// About where `last` begin in the text that they end.
std::size_t start_of_last(const Tokenizer& tokenizer, std::span<const Token> last,
                          std::string_view text) {
  std::size_t start = text.size();
  for (const Token token : last) start -= std::min(start, tokenizer.bytes_of(token).size());
  return start_of_character(text, start);
}

}  // namespace

std::vector<Token> encode_plain(const Tokenizer& tokenizer, std::string_view text) {
  return tokenizer.encode(text, {.add_special_tokens = false, .parse_special = false});
}

std::vector<Token> PiecewiseEncoder::encode_held() const {
  std::vector<Token> tokens = encode_plain(tokenizer_, text_);
  if (std::ranges::mismatch(given_, tokens).in1 != given_.end()) {
    fail(ErrorCode::Unsupported,
         "the tokenizer looks more than {} tokens ahead, so a text cannot be read in pieces; "
         "score a shorter one",
         kHeldBackTokens);
  }
  return tokens;
}

void PiecewiseEncoder::push(std::string_view piece, std::vector<Token>& out) {
  text_ += piece;
  if (text_.size() < next_try_) return;
  next_try_ = 2 * text_.size();
  const std::vector<Token> all = encode_held();
  if (std::ssize(all) < std::ssize(given_) + kKeptTokens) return;
  // How a run of white space is split depends on how it ends.
  if (trim(tokenizer_.decode(std::span(all).last(kHeldBackTokens))).empty()) return;

  const std::size_t start = start_of_last(tokenizer_, std::span(all).last(kKeptTokens), text_);
  std::vector<Token> kept = encode_plain(tokenizer_, std::string_view(text_).substr(start));
  if (std::ssize(kept) < kAgreeingTokens ||
      !std::equal(kept.end() - kAgreeingTokens, kept.end(), all.end() - kAgreeingTokens)) {
    return;
  }
  out.insert(out.end(), all.begin() + std::ssize(given_), all.end() - kHeldBackTokens);
  given_.assign(kept.begin(), kept.end() - kHeldBackTokens);
  text_.erase(0, start);
  next_try_ = 0;
}

void PiecewiseEncoder::finish(std::vector<Token>& out) {
  const std::vector<Token> all = encode_held();
  out.insert(out.end(), all.begin() + std::ssize(given_), all.end());
}

}  // namespace calrt
