#include "calrt/llm/tokenizer.h"
#include "text/tokenizer/parts.h"
#include "text/utf8.h"

namespace calrt {
namespace {

void append_replacement(const TokenDecoder& decoder, std::size_t bad_bytes, std::string& out) {
  const std::size_t count = decoder.replaces_each_byte() ? bad_bytes : 1;
  for (std::size_t i = 0; i < count; ++i) out += kReplacementCharacter;
}

}  // namespace

Detokenizer::Detokenizer(Tokenizer tokenizer, DetokenizerOptions options)
    : tokenizer_(std::move(tokenizer)), options_(options), at_start_(!options.continues_text) {
  held_.reserve(256);  // So that push() allocates nothing, whatever real token it is given.
}

void Detokenizer::push(Token token, std::string& out) {
  if (options_.skip_special && tokenizer_.is_special(token)) return;
  const TokenDecoder& decoder = tokenizer_.parts_->decoder;
  std::string_view bytes = decoder.bytes_of(token);
  if (bytes.empty()) return;
  if (at_start_ && decoder.strips_space() && bytes.front() == ' ') bytes.remove_prefix(1);
  at_start_ = false;

  held_ += bytes;
  std::string_view rest = held_;
  while (!rest.empty()) {
    const Utf8Unit unit = decode_utf8(rest);
    if (unit.kind == Utf8Unit::Kind::Truncated) break;
    if (unit.kind == Utf8Unit::Kind::Valid) {
      out += rest.substr(0, unit.length);
    } else {
      append_replacement(decoder, unit.length, out);
    }
    rest.remove_prefix(unit.length);
  }
  held_.erase(0, held_.size() - rest.size());
}

void Detokenizer::finish(std::string& out) {
  if (!held_.empty()) append_replacement(tokenizer_.parts_->decoder, held_.size(), out);
  held_.clear();
  at_start_ = !options_.continues_text;
}

}  // namespace calrt
