#include "text/jinja/text.h"

#include <algorithm>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::jinja {

bool Text::is_marked(std::size_t offset) const {
  const auto mark = first_mark_ending_after(offset);
  return mark != marks_.end() && mark->begin <= offset;
}

void Text::append(std::string_view bytes, bool marked) {
  if (bytes.empty()) return;
  if (bytes.size() > kMaxTextBytes - size()) {
    fail(ErrorCode::LimitExceeded, "a string or the output is longer than {}",
         format_bytes(kMaxTextBytes));
  }
  spend_bytes(kBytesPerStep / 2 + bytes.size());
  const std::size_t begin = size();
  bytes_.append(bytes);
  if (!marked) return;
  if (has_marks() && marks_.back().end == begin) {
    marks_.back().end = size();
  } else {
    marks_.push_back({begin, size()});
  }
}

void Text::append(const Text& other, std::size_t begin, std::size_t end) {
  for (auto mark = other.first_mark_ending_after(begin);
       mark != other.marks_.end() && mark->begin < end; ++mark) {
    const std::size_t from = std::max(mark->begin, begin);
    const std::size_t to = std::min(mark->end, end);
    append(other.view().substr(begin, from - begin), false);
    append(other.view().substr(from, to - from), true);
    begin = to;
  }
  append(other.view().substr(begin, end - begin), false);
}

Text Text::slice(std::size_t begin, std::size_t end) const {
  Text part;
  part.append(*this, begin, end);
  return part;
}

MarkedText Text::to_marked_text() const {
  return {std::string(view()), {marks_.begin(), marks_.end()}};
}

MeteredVector<TextRange>::const_iterator Text::first_mark_ending_after(std::size_t offset) const {
  return std::partition_point(marks_.begin(), marks_.end(),
                              [&](const TextRange& mark) { return mark.end <= offset; });
}

}  // namespace calrt::jinja
