#include "files/text_reader.h"

#include <algorithm>
#include <span>
#include <string_view>

#include "support/fail.h"
#include "text/utf8.h"

namespace calrt {
namespace {

constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr std::string_view kBigEndianMark = "\xFE\xFF";
constexpr std::string_view kLittleEndianMark = "\xFF\xFE";

}  // namespace

TextReader::TextReader(const std::filesystem::path& path, std::size_t piece_bytes)
    : name_(path == "-" ? "stdin" : path.string()), piece_bytes_(piece_bytes), source_(path) {
  source_.refuse_git_lfs_pointer();
}

std::string TextReader::next() {
  std::string piece;
  while (piece.empty() && !has_ended_) {
    read_more();
    const std::size_t whole = held_.size() - (has_ended_ ? 0 : unfinished_bytes());
    piece = decode_text(mark_ + held_.substr(0, whole));
    held_.erase(0, whole);
  }
  check(piece);
  return piece;
}

void TextReader::read_more() {
  std::string bytes(piece_bytes_, '\0');
  bytes.resize(source_.read(std::as_writable_bytes(std::span(bytes))));
  has_ended_ = bytes.size() < piece_bytes_;
  held_ += bytes;
  if (!mark_.empty()) return;
  mark_ = kUtf8Mark;
  for (const std::string_view mark : {kBigEndianMark, kLittleEndianMark}) {
    if (held_.starts_with(mark)) mark_ = mark;
  }
  if (held_.starts_with(mark_)) held_.erase(0, mark_.size());
}

// The start of a character, or a CR that an LF may follow.
std::size_t TextReader::unfinished_bytes() const {
  if (mark_ != kUtf8Mark) {
    const bool is_big = mark_ == kBigEndianMark;
    const auto high = static_cast<unsigned char>(held_[held_.size() - (is_big ? 2 : 1)]);
    const char low = held_[held_.size() - (is_big ? 1 : 2)];
    const bool opens_pair = (high & 0xFC) == 0xD8;
    return opens_pair || (high == 0 && low == '\r') ? 2 : 0;
  }
  for (std::size_t count = 1; count <= std::min<std::size_t>(3, held_.size()); ++count) {
    const auto last = std::string_view(held_).substr(held_.size() - count);
    if (last == "\r" || decode_utf8(last).kind == Utf8Unit::Kind::Truncated) return count;
  }
  return 0;
}

void TextReader::check(const std::string& piece) {
  const std::size_t bad = std::min(find_invalid_utf8(piece), piece.find('\0'));
  line_ += std::ranges::count(std::string_view(piece).substr(0, bad), '\n');
  if (bad == std::string::npos) return;
  fail(ErrorCode::BadInput,
       "{}: line {} has the byte 0x{:02X}, which is not text in UTF-8; save it as plain text in "
       "UTF-8",
       name_, line_, static_cast<unsigned char>(piece[bad]));
}

}  // namespace calrt
