#pragma once

#include "text/jinja/value.h"

// Python's operations on strings, each keeping the marks. An absent argument has its default.
namespace calrt::jinja {

enum class Ends { Left, Right, Both };
Value strip(const Text& text, const Value& characters, Ends ends);

Values split(const Text& text, const Value& separator, const Value& max_splits);
Values split_from_right(const Text& text, const Value& separator, const Value& max_splits);
Values split_lines(const Text& text);

/// The items, printed, with `separator` between them.
Value join(const Text& separator, const Values& items);
Value replace(const Text& text, const Text& old, const Text& replacement, const Value& count);

/// `string` as markup: escaped for HTML, unless it is markup already.
Value escape_html(const Value& string);

enum class Case {
  Lower,
  Upper,
  Capitalized,
  Title,      ///< str.title(): a word starts after anything but a letter.
  TitleWords  ///< The title filter: a word starts after a space, a hyphen or an opening bracket.
};
Value change_case(const Text& text, Case style);

}  // namespace calrt::jinja
