#pragma once

#include <string>
#include <string_view>

#include "calrt/llm/marked_text.h"
#include "text/jinja/budget.h"

namespace calrt::jinja {

/// A string in which the bytes that came from the caller are marked. Every string that a template
/// makes is built by append(), which carries the marks along and enforces the limits.
class Text {
 public:
  Text() = default;
  explicit Text(std::string_view bytes, bool marked = false) { append(bytes, marked); }

  std::string_view view() const { return bytes_; }
  std::size_t size() const { return bytes_.size(); }
  bool has_marks() const { return !marks_.empty(); }
  bool is_marked(std::size_t offset) const;

  void append(std::string_view bytes, bool marked = false);
  /// The bytes [begin, end) of another text.
  void append(const Text& other, std::size_t begin, std::size_t end);
  void append(const Text& other) { append(other, 0, other.size()); }

  Text slice(std::size_t begin, std::size_t end) const;
  MarkedText to_marked_text() const;

 private:
  MeteredVector<TextRange>::const_iterator first_mark_ending_after(std::size_t offset) const;

  std::basic_string<char, std::char_traits<char>, Metered<char>> bytes_;
  MeteredVector<TextRange> marks_;
};

}  // namespace calrt::jinja
