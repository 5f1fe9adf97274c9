#include "text/tokenizer/token_decoder.h"

#include "text/tokenizer/characters.h"
#include "text/utf8.h"

namespace calrt {

TokenDecoder::TokenDecoder(const std::optional<JsonField>& component,
                           const Vocabulary& vocabulary) {
  read_steps(steps_of(component, "decoders"));
  // Without a decoder, spellings are joined by spaces.
  if (!component) strips_space_ = true;
  offsets_.reserve(vocabulary.size() + 1);
  offsets_.push_back(0);
  for (Token id = 0; id < vocabulary.size(); ++id) {
    if (!component && vocabulary.contains(id)) bytes_ += ' ';
    bytes_ += decode(vocabulary.spelling(id), vocabulary.in_model(id));
    offsets_.push_back(bytes_.size());
  }
}

// In any other order, a token's text could depend on the tokens after it.
void TokenDecoder::read_steps(const std::vector<JsonField>& steps) {
  auto step = steps.begin();
  const auto next_is = [&](std::string_view type) {
    return step != steps.end() && type_of(*step) == type;
  };
  const auto take = [&](std::string_view type) {
    const bool is_next = next_is(type);
    if (is_next) ++step;
    return is_next;
  };

  byte_level_ = take("ByteLevel");
  if (!byte_level_) {
    if (next_is("Replace")) replacement_ = Replacement::read(*step++);
    if (replacement_ && replacement_->to.size() > replacement_->from.size()) {
      step[-1].fail("a Replace that lengthens tokens is not supported", ErrorCode::Unsupported);
    }
    byte_fallback_ = take("ByteFallback");
  }
  if (take("Fuse") && next_is("Strip")) {
    const std::uint64_t leading = step->at("start").as_uint64();
    if (step->at("content").as_string() != " " || leading > 1 || step->at("stop").as_uint64() > 0) {
      step->fail("a Strip of anything but one leading space is not supported",
                 ErrorCode::Unsupported);
    }
    strips_space_ = leading == 1;
    ++step;
  }
  if (step != steps.end()) {
    refuse_step(*step, "ByteLevel, or Replace, ByteFallback, Fuse and Strip in that order");
  }
}

std::string TokenDecoder::decode(std::string_view spelling, bool in_model) const {
  if (byte_level_) {
    auto bytes = from_byte_alphabet(spelling);
    // An added token such as "café" only happens to lie within the alphabet.
    if (bytes && (in_model || find_invalid_utf8(*bytes) == spelling.npos)) return std::move(*bytes);
  }
  std::string text = replacement_ ? replacement_->apply(spelling) : std::string(spelling);
  if (const auto byte = fallback_byte(text); byte && byte_fallback_) {
    text.assign(1, static_cast<char>(*byte));
  }
  return text;
}

std::string_view TokenDecoder::bytes_of(Token id) const {
  if (id >= offsets_.size() - 1) return {};
  return std::string_view(bytes_).substr(offsets_[id], offsets_[id + 1] - offsets_[id]);
}

}  // namespace calrt
