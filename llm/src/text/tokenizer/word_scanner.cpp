#include "text/tokenizer/word_scanner.h"

#include <bit>

#include "model/word_regexes.h"
#include "text/tokenizer/characters.h"

namespace calrt {
namespace {

// Each function takes the start of something and returns its end.
class WordScanner {
 public:
  explicit WordScanner(const char* end) : end_(end) {}

  const char* gpt2_word(const char* at) const {
    if (const char* end = contraction(at, false)) return end;
    const char* body = at + (*at == ' ' && at + 1 != end_ ? 1 : 0);
    const CharacterClass kind = classes_(code_point_at(body).value);
    if (kind == CharacterClass::Letter) return letters(body);
    if (kind != CharacterClass::Space) return run(body, kind);
    return leave_last_space(at, run(at, kind));
  }

  const char* llama3_word(const char* at, int max_digits) const {
    if (const char* end = contraction(at, true)) return end;
    const char* body = at + (*at == ' ' && at + 1 != end_ ? 1 : 0);
    const CodePoint first = code_point_at(body);
    const CharacterClass kind = classes_(first.value);
    if (kind == CharacterClass::Letter) return letters(body);
    if (body == at) {
      if (kind == CharacterClass::Number) return digits(at, max_digits);
      const char* second = at + first.length;
      if (!is_line_end(*at) && is(second, CharacterClass::Letter)) return letters(second);
    }
    if (kind == CharacterClass::Other) {
      const char* end = run(body, kind);
      while (end != end_ && is_line_end(*end)) ++end;
      return end;
    }
    const char* spaces_end = run(at, CharacterClass::Space);
    for (const char* end = spaces_end; end != at; --end) {
      if (is_line_end(end[-1])) return end;
    }
    return leave_last_space(at, spaces_end);
  }

 private:
  static bool is_line_end(char byte) { return byte == '\n' || byte == '\r'; }

  bool is(const char* at, CharacterClass kind) const {
    return at != end_ && classes_(code_point_at(at).value) == kind;
  }

  // Null if there is none.
  const char* contraction(const char* at, bool any_case) const {
    if (*at != '\'') return nullptr;
    const auto letter = [&](int i) { return end_ - at > i ? at[i] | (any_case ? 0x20 : 0) : 0; };
    const int first = letter(1);
    if (first == 's' || first == 't' || first == 'm' || first == 'd') return at + 2;
    if ((first == 'r' || first == 'v') && letter(2) == 'e') return at + 3;
    if (first == 'l' && letter(2) == 'l') return at + 3;
    const bool is_long_s = at + 1 != end_ && code_point_at(at + 1).value == 0x17F;
    return any_case && is_long_s ? at + 3 : nullptr;
  }

  const char* run(const char* at, CharacterClass kind) const {
    while (at != end_) {
      const CodePoint next = code_point_at(at);
      if (classes_(next.value) != kind) break;
      at += next.length;
    }
    return at;
  }

  // Takes ASCII eight bytes at a time, which spares a mispredicted branch in most words.
  const char* letters(const char* at) const {
    constexpr std::uint64_t kEach = kHighBits >> 7;
    for (; end_ - at >= 8; at += 8) {
      const std::uint64_t bytes = load_eight_bytes(at);
      const std::uint64_t lower = (bytes | 0x20 * kEach) & ~kHighBits;
      const std::uint64_t from_a = lower + (0x80 - 'a') * kEach;
      const std::uint64_t past_z = lower + (0x7F - 'z') * kEach;
      const std::uint64_t others = (~from_a | past_z | bytes) & kHighBits;
      if (others == 0) continue;
      at += std::countr_zero(others) / 8;
      if ((*at & 0x80) == 0) return at;
      break;
    }
    return run(at, CharacterClass::Letter);
  }

  const char* digits(const char* at, int count) const {
    for (; count > 0 && is(at, CharacterClass::Number); --count) at += code_point_at(at).length;
    return at;
  }

  // \s+(?!\S)|\s+ on the white space in [begin, end).
  const char* leave_last_space(const char* begin, const char* end) const {
    const char* last = end - code_point_before(end).length;
    return end == end_ || last == begin ? end : last;
  }

  const char* end_;
  CharacterClasses classes_;
};

}  // namespace

std::optional<WordPattern> find_word_pattern(std::string_view regex) {
  if (regex == kGpt2Regex) return WordPattern::Gpt2;
  if (regex == kQwen2Regex) return WordPattern::Qwen2;
  if (regex == kLlama3Regex) return WordPattern::Llama3;
  return std::nullopt;
}

[[gnu::flatten]] std::size_t scan_words(WordPattern pattern, std::string_view text,
                                        std::span<std::uint32_t> ends) {
  const char* end = text.data() + text.size();
  const WordScanner scanner(end);
  const int max_digits = pattern == WordPattern::Llama3 ? 3 : 1;
  std::size_t count = 0;
  for (const char* at = text.data(); at != end && count < ends.size(); ++count) {
    at = pattern == WordPattern::Gpt2 ? scanner.gpt2_word(at) : scanner.llama3_word(at, max_digits);
    ends[count] = static_cast<std::uint32_t>(at - text.data());
  }
  return count;
}

}  // namespace calrt
