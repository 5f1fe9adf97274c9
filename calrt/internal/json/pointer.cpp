#include "json/pointer.h"

#include <string>
#include <vector>

#include "text/text.h"

namespace calrt {
namespace {

/// A step of a JSON pointer in a URI's fragment.
std::string pointer_step(std::string_view text) {
  std::string step;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const auto byte = text[at] == '%' && at + 2 < text.size()
                          ? parse_unsigned("0x" + std::string(text.substr(at + 1, 2)))
                          : std::nullopt;
    if (byte) {
      step += static_cast<char>(*byte);
      at += 2;
    } else if (text[at] == '~' && at + 1 < text.size()) {
      step += text[++at] == '1' ? '/' : '~';
    } else {
      step += text[at];
    }
  }
  return step;
}

}  // namespace

std::optional<JsonField> follow_pointer(const JsonField& start, std::string_view fragment) {
  std::optional<JsonField> place = start;
  if (fragment.size() < 2) return place;
  for (const std::string_view step : split(fragment.substr(2), '/')) {
    if (place->is_array()) {
      const std::vector<JsonField> elements = place->elements();
      const std::uint64_t index = parse_unsigned(step).value_or(elements.size());
      place = index < elements.size() ? std::optional(elements[index]) : std::nullopt;
    } else {
      place = place->is_object() ? place->find(pointer_step(step)) : std::nullopt;
    }
    if (!place) break;
  }
  return place;
}

}  // namespace calrt
