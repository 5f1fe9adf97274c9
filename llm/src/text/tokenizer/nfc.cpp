#include "text/tokenizer/nfc.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bitset>
#include <span>
#include <vector>

#include "text/tokenizer/characters.h"
#include "text/utf8.h"

namespace calrt {
namespace {

using Scalar = utf8proc_int32_t;
using Decomposition = std::array<Scalar, 8>;  // Unicode's longest canonical one has four.

constexpr auto kCompose = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
// It lies among the jamo that compose, but does not. utf8proc would drop it after a syllable.
constexpr Scalar kJamoOYae = 0x11A7;

int combining_class(Scalar scalar) { return utf8proc_get_property(scalar)->combining_class; }

std::span<Scalar> decompose(Scalar scalar, Decomposition& room) {
  const auto count =
      utf8proc_decompose_char(scalar, room.data(), std::ssize(room), kCompose, nullptr);
  return std::span(room).first(std::clamp<utf8proc_ssize_t>(count, 0, std::ssize(room)));
}

std::span<Scalar> compose(std::span<Scalar> scalars) {
  return scalars.first(utf8proc_normalize_utf32(scalars.data(), std::ssize(scalars), kCompose));
}

// Whether NFC keeps a character, and never joins it to what precedes it.
bool find_if_nfc_stable(Scalar scalar) {
  const auto category = utf8proc_category(scalar);
  if (category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME) return false;
  if (scalar >= 0x1161 && scalar <= 0x11C2) return scalar == kJamoOYae;
  Decomposition room;
  const auto composed = compose(decompose(scalar, room));
  return composed.size() == 1 && composed[0] == scalar;
}

bool is_nfc_stable(char32_t code_point) {
  static const auto table = [] {
    std::bitset<0x10000> stable;
    for (Scalar scalar = 0; scalar < 0x10000; ++scalar) stable[scalar] = find_if_nfc_stable(scalar);
    return stable;
  }();
  return code_point < table.size() ? table[code_point]
                                   : find_if_nfc_stable(static_cast<Scalar>(code_point));
}

// utf8proc's own ordering is quadratic in a run of marks.
void order_marks(std::span<Scalar> scalars) {
  const auto by_class = [](Scalar a, Scalar b) { return combining_class(a) < combining_class(b); };
  for (auto run = scalars.begin(); run != scalars.end();) {
    const auto end =
        std::find_if(run + 1, scalars.end(), [](Scalar s) { return combining_class(s) == 0; });
    if (!std::is_sorted(run, end, by_class)) std::stable_sort(run, end, by_class);
    run = end;
  }
}

}  // namespace

std::optional<TextRange> find_nfc_stretch(std::string_view text, std::size_t from) {
  const auto skip_while = [text](std::size_t at, bool stable) {
    while (at < text.size()) {
      const CodePoint next = code_point_at(&text[at]);
      if (stable && next.length == 1) {
        at = skip_ascii(text, at);
      } else if (is_nfc_stable(next.value) == stable) {
        at += next.length;
      } else {
        break;
      }
    }
    return at;
  };
  const std::size_t first = skip_while(from, true);
  if (first == text.size()) return std::nullopt;
  const std::size_t base = first == from ? 0 : code_point_before(&text[first]).length;
  return TextRange{first - base, skip_while(first, false)};
}

std::string to_nfc(std::string_view stretch) {
  std::vector<Scalar> scalars;
  scalars.reserve(stretch.size());
  for (std::size_t at = 0; at < stretch.size();) {
    const CodePoint next = code_point_at(&stretch[at]);
    Decomposition room;
    for (const Scalar part : decompose(static_cast<Scalar>(next.value), room)) {
      scalars.push_back(part);
    }
    at += next.length;
  }
  order_marks(scalars);
  std::string text;
  for (const Scalar scalar : compose(scalars)) append_utf8(text, static_cast<char32_t>(scalar));
  return text;
}

}  // namespace calrt
