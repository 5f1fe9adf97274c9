#include "text/jinja/strings.h"

#include <utf8proc.h>

#include <algorithm>
#include <string>

#include "support/fail.h"
#include "text/jinja/characters.h"
#include "text/jinja/printing.h"
#include "text/utf8.h"

namespace calrt::jinja {
namespace {

/// Python's optional count, where none or a negative number means all.
std::size_t count_or_all(const Value& count) {
  return count.is_absent() || count.whole() < 0 ? kNowhere
                                                : static_cast<std::size_t>(count.whole());
}

Values split_at_spaces(const Text& text, std::size_t splits) {
  const std::string_view bytes = text.view();
  Values pieces;
  for (std::size_t begin = skip_spaces(bytes, 0); begin < bytes.size();) {
    std::size_t end = pieces.size() == splits ? bytes.size() : begin;
    while (end < bytes.size() && !is_space(character_at(bytes, end))) {
      end += character_at(bytes, end).size();
    }
    pieces.push_back(Value::string(text.slice(begin, end)));
    begin = skip_spaces(bytes, end);
  }
  return pieces;
}

Text reversed(const Text& text) {
  Text out;
  for (std::size_t end = text.size(); end > 0;) {
    const std::size_t begin = end - character_before(text.view(), end).size();
    out.append(text, begin, end);
    end = begin;
  }
  return out;
}

bool ends_line(char32_t code) {
  return (code >= 0x0A && code <= 0x0D) || (code >= 0x1C && code <= 0x1E) || code == 0x85 ||
         code == 0x2028 || code == 0x2029;
}

/// Whether the character after `previous`, which is empty at the start, becomes upper case.
bool raises(Case style, std::string_view previous) {
  if (style == Case::Lower || style == Case::Upper) return style == Case::Upper;
  if (previous.empty() || style == Case::Capitalized) return previous.empty();
  if (style == Case::TitleWords) {
    return is_space(previous) || previous.find_first_of("-({[<") == 0;
  }
  const auto code = static_cast<utf8proc_int32_t>(decode_utf8(previous).code_point);
  return utf8proc_toupper(code) == code && utf8proc_tolower(code) == code;
}

}  // namespace

Value strip(const Text& text, const Value& characters, Ends ends) {
  const auto unwanted = [&](std::string_view character) {
    return characters.is_absent() ? is_space(character)
                                  : find_text(characters.view(), character) != kNowhere;
  };
  std::string_view rest = text.view();
  while (ends != Ends::Right && !rest.empty() && unwanted(character_at(rest, 0))) {
    rest.remove_prefix(character_at(rest, 0).size());
  }
  const std::size_t begin = text.size() - rest.size();
  while (ends != Ends::Left && !rest.empty() && unwanted(character_before(rest, rest.size()))) {
    rest.remove_suffix(character_before(rest, rest.size()).size());
  }
  return Value::string(text.slice(begin, begin + rest.size()));
}

Values split(const Text& text, const Value& separator, const Value& max_splits) {
  const std::size_t splits = count_or_all(max_splits);
  if (separator.is_absent()) return split_at_spaces(text, splits);
  if (separator.view().empty()) fail(ErrorCode::BadInput, "cannot split at an empty string");
  Values pieces;
  std::size_t begin = 0;
  while (pieces.size() < splits) {
    const std::size_t end = find_text(text.view(), separator.view(), begin);
    if (end == kNowhere) break;
    pieces.push_back(Value::string(text.slice(begin, end)));
    begin = end + separator.view().size();
  }
  pieces.push_back(Value::string(text.slice(begin, text.size())));
  return pieces;
}

Values split_from_right(const Text& text, const Value& separator, const Value& max_splits) {
  const Value mirrored =
      separator.is_absent() ? separator : Value::string(reversed(separator.text()));
  Values pieces = split(reversed(text), mirrored, max_splits);
  for (Value& piece : pieces) piece = Value::string(reversed(piece.text()));
  std::reverse(pieces.begin(), pieces.end());
  return pieces;
}

Values split_lines(const Text& text) {
  Values lines;
  std::size_t begin = 0;
  for (std::size_t at = 0; at < text.size();) {
    const std::string_view rest = text.view().substr(at);
    const Utf8Unit unit = decode_utf8(rest);
    const std::size_t next = at + (rest.starts_with("\r\n") ? 2 : unit.length);
    if (ends_line(unit.code_point)) {
      lines.push_back(Value::string(text.slice(begin, at)));
      begin = next;
    }
    at = next;
  }
  if (begin < text.size()) lines.push_back(Value::string(text.slice(begin, text.size())));
  return lines;
}

Value join(const Text& separator, const Values& items) {
  spend_steps(items.size());
  Text out;
  for (const Value& item : items) {
    if (&item != items.data()) out.append(separator);
    print(out, item);
  }
  return Value::string(std::move(out));
}

Value replace(const Text& text, const Text& old, const Text& replacement, const Value& count) {
  Text out;
  std::size_t done = 0;
  std::size_t from = 0;
  for (std::size_t left = count_or_all(count); left > 0; --left) {
    const std::size_t at = find_text(text.view(), old.view(), from);
    if (at == kNowhere) break;
    spend_steps();
    out.append(text, done, at);
    out.append(replacement);
    from = done = at + old.size();
    // An empty string is found once before each character, and at the end.
    if (old.size() == 0) from += at < text.size() ? character_at(text.view(), at).size() : 1;
  }
  out.append(text, done, text.size());
  return Value::string(std::move(out));
}

Value escape_html(const Value& string) {
  if (string.is_markup()) return string;
  constexpr std::string_view kSpecial = "&<>'\"";
  constexpr std::string_view kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  const Text& text = string.text();
  Text out;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.view().find_first_of(kSpecial, done)) != kNowhere;
       done = at + 1) {
    out.append(text, done, at);
    out.append(kEntities[kSpecial.find(text.view()[at])], text.is_marked(at));
  }
  out.append(text, done, text.size());
  return Value::string(std::move(out)).as_markup();
}

Value change_case(const Text& text, Case style) {
  Text out;
  std::string_view previous;
  for (std::size_t at = 0; at < text.size(); at += previous.size()) {
    const Utf8Unit unit = decode_utf8(text.view().substr(at));
    const auto code = static_cast<utf8proc_int32_t>(unit.code_point);
    const bool upper = raises(style, previous);
    const utf8proc_int32_t changed = upper ? utf8proc_toupper(code) : utf8proc_tolower(code);
    previous = text.view().substr(at, unit.length);
    if (upper && unit.code_point == U'ß') {
      out.append(style == Case::Upper || style == Case::TitleWords ? "SS" : "Ss",
                 text.is_marked(at));
    } else if (changed == code) {
      out.append(text, at, at + unit.length);
    } else {
      std::string spelling;
      append_utf8(spelling, static_cast<char32_t>(changed));
      out.append(spelling, text.is_marked(at));
    }
  }
  return Value::string(std::move(out));
}

}  // namespace calrt::jinja
