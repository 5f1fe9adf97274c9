#include "text/jinja/lexer.h"

#include <algorithm>
#include <charconv>

#include "support/fail.h"
#include "text/jinja/characters.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::jinja {
namespace {

constexpr std::string_view kLongSymbols[] = {"//", "**", "==", "!=", "<=", ">="};
constexpr std::string_view kShortSymbols = "+-*/%~[](){}<>=.:|,";
constexpr std::string_view kEscapeLetters = "\\'\"abfnrtv";
constexpr std::string_view kEscapedBytes = "\\'\"\a\b\f\n\r\t\v";

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_name_byte(char byte) {
  return is_digit(byte) || (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') ||
         byte == '_';
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(source), line_(line) {}

  std::vector<Token> run() && {
    while (at_ < source_.size()) {
      const std::size_t tag = find_tag();
      read_data_until(tag);
      if (tag < source_.size()) read_tag();
    }
    emit(TokenKind::End);
    return std::move(tokens_);
  }

 private:
  char byte_at(std::size_t offset) const {
    return offset < source_.size() ? source_[offset] : '\0';
  }
  std::string_view rest() const { return source_.substr(at_); }
  void emit(TokenKind kind, std::string_view text = {}) {
    tokens_.push_back({kind, line_, std::string(text)});
  }

  void move_to(std::size_t offset) {
    line_ += static_cast<int>(std::count(source_.data() + at_, source_.data() + offset, '\n'));
    at_ = offset;
  }

  bool skip(std::string_view text) {
    if (!rest().starts_with(text)) return false;
    move_to(at_ + text.size());
    return true;
  }

  std::size_t find_tag() const {
    for (std::size_t at = at_; (at = source_.find('{', at)) != kNowhere; ++at) {
      const char next = byte_at(at + 1);
      if (next == '{' || next == '%' || next == '#') return at;
    }
    return source_.size();
  }

  /// Where the inside of the tag at `tag` starts.
  std::size_t inside_of(std::size_t tag) const {
    return tag + (byte_at(tag + 2) == '-' || byte_at(tag + 2) == '+' ? 3 : 2);
  }

  void read_data_until(std::size_t tag) {
    std::string_view data = source_.substr(at_, tag - at_);
    const char control = byte_at(tag + 2);
    if (control == '-') {
      data = without_trailing_spaces(data);
    } else if (control != '+' && tag < source_.size() && source_[tag + 1] != '{') {
      const std::size_t last_line = data.rfind('\n') + 1;
      const bool starts_line = last_line > 0 || at_ == 0 || source_[at_ - 1] == '\n';
      if (starts_line && skip_spaces(data, last_line) == data.size()) {
        data = data.substr(0, last_line);
      }
    }
    if (!data.empty()) emit(TokenKind::Data, data);
    move_to(tag);
  }

  /// Passes the end of a tag, if it stands here, and the white space that goes with it.
  bool skip_tag_end(std::string_view end, bool trims_line) {
    const char control = byte_at(at_);
    const bool controlled = control == '-' || (control == '+' && trims_line);
    if (!rest().substr(controlled ? 1 : 0).starts_with(end)) return false;
    move_to(at_ + end.size() + (controlled ? 1 : 0));
    if (control == '-') move_to(skip_spaces(source_, at_));
    if (!controlled && trims_line) skip("\n");
    return true;
  }

  /// If the block tag at `tag` holds only `word`, where its end starts.
  std::size_t end_of_bare_tag(std::size_t tag, std::string_view word) const {
    const std::size_t begin = skip_spaces(source_, inside_of(tag));
    if (!source_.substr(begin).starts_with(word)) return kNowhere;
    const std::size_t end = skip_spaces(source_, begin + word.size());
    const std::size_t sign = byte_at(end) == '-' || byte_at(end) == '+' ? 1 : 0;
    return source_.substr(end + sign).starts_with("%}") ? end : kNowhere;
  }

  void read_tag() {
    const char opener = source_[at_ + 1];
    if (opener == '#') return read_comment();
    if (opener == '{') return read_code(TokenKind::PrintBegin, TokenKind::PrintEnd, "}}");
    if (const std::size_t end = end_of_bare_tag(at_, "raw"); end != kNowhere) return read_raw(end);
    read_code(TokenKind::BlockBegin, TokenKind::BlockEnd, "%}");
  }

  void read_comment() {
    move_to(inside_of(at_));
    const std::size_t end = source_.find("#}", at_);
    if (end == kNowhere) fail(ErrorCode::BadInput, "a comment is never closed");
    const bool controlled = end > at_ && (source_[end - 1] == '-' || source_[end - 1] == '+');
    move_to(controlled ? end - 1 : end);
    skip_tag_end("#}", true);
  }

  void read_raw(std::size_t opening_end) {
    move_to(opening_end);
    if (!skip_tag_end("%}", false)) fail(ErrorCode::BadInput, "unexpected \"+\" after raw");
    for (std::size_t tag = at_; (tag = source_.find("{%", tag)) != kNowhere; ++tag) {
      if (const std::size_t end = end_of_bare_tag(tag, "endraw"); end != kNowhere) {
        read_data_until(tag);
        move_to(end);
        skip_tag_end("%}", true);
        return;
      }
    }
    fail(ErrorCode::BadInput, "a raw block is never closed");
  }

  void read_code(TokenKind begin, TokenKind end, std::string_view closer) {
    const int first_line = line_;
    emit(begin);
    move_to(inside_of(at_));
    int open_braces = 0;
    for (move_to(skip_spaces(source_, at_)); at_ < source_.size();
         move_to(skip_spaces(source_, at_))) {
      const int line = line_;
      if (open_braces <= 0 && skip_tag_end(closer, end == TokenKind::BlockEnd)) {
        tokens_.push_back({end, line, std::string(closer)});
        return;
      }
      open_braces += source_[at_] == '{' ? 1 : source_[at_] == '}' ? -1 : 0;
      read_token();
    }
    line_ = first_line;
    fail(ErrorCode::BadInput, "a tag is never closed with \"{}\"", closer);
  }

  void read_token() {
    const char first = source_[at_];
    if (first == '"' || first == '\'') return read_string();
    if (is_digit(first)) return read_number();
    std::size_t length = 0;
    while (is_name_byte(byte_at(at_ + length))) ++length;
    const TokenKind kind = length > 0 ? TokenKind::Name : TokenKind::Symbol;
    for (const std::string_view symbol : kLongSymbols) {
      if (rest().starts_with(symbol)) length = symbol.size();
    }
    if (length == 0 && kShortSymbols.find(first) != kNowhere) length = 1;
    if (length == 0) fail(ErrorCode::BadInput, "unexpected {}", quote(character_at(source_, at_)));
    emit(kind, rest().substr(0, length));
    at_ += length;
  }

  std::size_t skip_digits(std::size_t at) const {
    while (is_digit(byte_at(at)) || (byte_at(at) == '_' && is_digit(byte_at(at + 1)))) ++at;
    return at;
  }

  void read_number() {
    std::size_t end = skip_digits(at_);
    // In "rows.0.1" the numbers are indices.
    if (source_[at_ - 1] != '.') {
      if (byte_at(end) == '.' && is_digit(byte_at(end + 1))) end = skip_digits(end + 1);
      const std::size_t power = end + (byte_at(end + 1) == '-' || byte_at(end + 1) == '+' ? 2 : 1);
      if ((byte_at(end) == 'e' || byte_at(end) == 'E') && is_digit(byte_at(power))) {
        end = skip_digits(power);
      }
    }
    emit(TokenKind::Number, source_.substr(at_, end - at_));
    std::erase(tokens_.back().text, '_');
    at_ = end;
  }

  void read_string() {
    const char delimiter = source_[at_];
    std::string text;
    std::size_t at = at_ + 1;
    while (at < source_.size() && source_[at] != delimiter) {
      if (source_[at] == '\\') {
        at = read_escape(at + 1, text);
      } else {
        text += source_[at++];
      }
    }
    if (at >= source_.size()) fail(ErrorCode::BadInput, "a string is never closed");
    emit(TokenKind::String, text);
    move_to(at + 1);
  }

  /// Appends what the escape after a backslash means, and returns where it ends.
  std::size_t read_escape(std::size_t at, std::string& text) const {
    const char letter = byte_at(at);
    if (letter == '\n') return at + 1;
    if (const std::size_t index = kEscapeLetters.find(letter); index != kNowhere) {
      text += kEscapedBytes[index];
      return at + 1;
    }
    if (letter == 'N') fail(ErrorCode::Unsupported, "the escape \\N is not supported");
    const bool octal = letter >= '0' && letter <= '7';
    const std::size_t width = octal           ? 3
                              : letter == 'x' ? 2
                              : letter == 'u' ? 4
                              : letter == 'U' ? 8
                                              : 0;
    if (width == 0) {
      text += '\\';
      return at;
    }
    const std::string_view digits = source_.substr(octal ? at : at + 1, width);
    std::uint32_t code = 0;
    const char* end = std::from_chars(digits.begin(), digits.end(), code, octal ? 8 : 16).ptr;
    if ((!octal && static_cast<std::size_t>(end - digits.begin()) != width) || code > 0x10FFFF ||
        (code >= 0xD800 && code <= 0xDFFF)) {
      fail(ErrorCode::BadInput, "the escape \\{} names no character", letter);
    }
    append_utf8(text, code);
    return static_cast<std::size_t>(end - source_.data());
  }

  std::string_view source_;
  int& line_;
  std::size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(std::string_view source, int& line) {
  if (source.ends_with('\n')) source.remove_suffix(1);
  return Lexer(source, line).run();
}

}  // namespace calrt::jinja
