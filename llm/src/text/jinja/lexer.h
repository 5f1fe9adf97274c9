#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace calrt::jinja {

enum class TokenKind : std::uint8_t {
  Data,  ///< Text outside tags, after white-space control.
  PrintBegin,
  PrintEnd,
  BlockBegin,
  BlockEnd,
  Name,
  String,  ///< With its escapes resolved.
  Number,  ///< Without its underscores.
  Symbol,
  End,
};

struct Token {
  TokenKind kind;
  int line;
  std::string text;
};

/// Splits a source whose lines end in "\n" as Jinja2 does with trim_blocks and lstrip_blocks. The
/// last token is End. `line` follows the work, so that it locates an Error.
std::vector<Token> tokenize(std::string_view source, int& line);

}  // namespace calrt::jinja
