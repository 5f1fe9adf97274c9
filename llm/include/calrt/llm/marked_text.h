#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace calrt {

/// The bytes [begin, end) of a text.
struct TextRange {
  std::size_t begin = 0;
  std::size_t end = 0;

  bool operator==(const TextRange&) const = default;
};

/// A prompt that knows which of its text came from messages and not from the chat template.
struct MarkedText {
  std::string text;
  /// In order and apart. A special token's spelling that overlaps one of these stays plain text.
  std::vector<TextRange> from_messages;
};

}  // namespace calrt
