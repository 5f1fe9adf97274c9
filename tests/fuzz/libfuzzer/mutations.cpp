#include "fuzz/libfuzzer/mutations.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>

namespace calrt::test {
namespace {

using Random = std::minstd_rand;

enum class PieceKind : std::uint8_t { Number, Word, String, Group, Line, Count };

struct Piece {
  std::size_t start = 0;
  std::size_t size = 0;
};

std::uint64_t edge_number(Random& random) {
  constexpr std::array kBits{0, 1, 2, 3, 4, 5, 8, 12, 16, 20, 24, 30, 31, 32, 33, 62, 63, 64};
  const int bits = kBits[random() % kBits.size()];
  return (bits == 64 ? 0 : std::uint64_t{1} << bits) + random() % 3 - 1;
}

std::string edge_value(Random& random) {
  constexpr std::array kValues{"null", "true",  "false",  "[]",   "{}",   "\"\"",
                               "0.5",  "1e308", "1e-320", "1e39", "-0.0", R"("\u0000\u001b é")"};
  if (random() % 3 == 0) return kValues[random() % kValues.size()];
  return (random() % 6 == 0 ? "-" : "") + std::to_string(edge_number(random));
}

bool is_word_byte(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '_';
}

std::size_t end_of_group(const std::string& text, std::size_t start) {
  int depth = 0;
  for (std::size_t at = start; (at = text.find_first_of("[]{}()", at)) != text.npos; ++at) {
    depth += std::strchr("[{(", text[at]) != nullptr ? 1 : -1;
    if (depth == 0) return at + 1;
  }
  return text.size();
}

/// The first piece of its kind after a random place; empty, at the end, if there is none.
Piece pick_piece(const std::string& text, PieceKind kind, Random& random) {
  const auto find = [&](const char* bytes, std::size_t from) {
    return std::min(text.find_first_of(bytes, from), text.size());
  };
  std::size_t start = random() % (text.size() + 1);
  std::size_t end = 0;
  if (kind == PieceKind::Line) {
    start = find("\n", start);
    end = find("\n", start + 1);
  } else if (kind == PieceKind::Group) {
    start = find("[{(", start);
    end = end_of_group(text, start);
  } else if (kind == PieceKind::String) {
    start = find("\"'", start);
    if (start > 0 && is_word_byte(text[start - 1])) start = find("\"'", start + 1);
    end = std::min(find("\"'", start + 1) + 1, text.size());
  } else {
    if (kind == PieceKind::Number) start = find("0123456789", start);
    while (start > 0 && is_word_byte(text[start - 1])) --start;
    for (end = start; end < text.size() && is_word_byte(text[end]);) ++end;
  }
  return {start, end - start};
}

}  // namespace

void mutate_text(std::string& text, Random& random) {
  const auto kind = static_cast<PieceKind>(random() % static_cast<int>(PieceKind::Count));
  const Piece old = pick_piece(text, kind, random);
  const Piece other = pick_piece(text, kind, random);
  std::string replacement = text.substr(other.start, other.size);
  if (kind == PieceKind::Line) {
    if (random() % 2 == 0) replacement = random() % 2 == 0 ? "" : replacement + replacement;
  } else if (random() % 4 < (kind == PieceKind::Number ? 3 : 1)) {
    replacement = edge_value(random);
  }
  text.replace(old.start, old.size, replacement);
}

void mutate_integer(std::string& bytes, Random& random) {
  const std::size_t width = random() % 2 == 0 ? 4 : 8;
  if (bytes.size() < width) return;
  const std::uint64_t value = edge_number(random);
  std::memcpy(&bytes[random() % (bytes.size() - width + 1)], &value, width);
}

}  // namespace calrt::test
