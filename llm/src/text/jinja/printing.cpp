#include "text/jinja/printing.h"

#include <utf8proc.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "support/fail.h"
#include "text/jinja/characters.h"
#include "text/jinja/operators.h"
#include "text/utf8.h"

namespace calrt::jinja {
namespace {

std::string spell_real(double number) {
  if (std::isnan(number)) return "nan";
  const std::string digits = fmt::format("{}", number);
  return digits.find_first_of(".ei") == kNowhere ? digits + ".0" : digits;
}

bool python_prints(char32_t code) {
  if (code < 0x80) return code >= 0x20 && code != 0x7F;
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  // The separators and the "other" categories come last.
  return category != UTF8PROC_CATEGORY_CN && category < UTF8PROC_CATEGORY_ZS;
}

/// Writes repr(), or with a style JSON. The two differ only in spelling.
class Serializer {
 public:
  Serializer(Text& out, const JsonStyle* json) : out_(out), json_(json) {}

  void write(const Value& value) {
    spend_steps();
    if (value.is(Kind::String)) return write_string(value);
    if (value.is(Kind::Dict)) return write_dict(value);
    if (value.is(Kind::List) || value.is(Kind::Tuple)) return write_list(value);
    out_.append(spell_scalar(value), value.is_marked());
  }

 private:
  std::string spell_scalar(const Value& value) const {
    if (value.is(Kind::Int)) return std::to_string(value.whole());
    if (!value.digits().empty()) return std::string(value.digits());
    if (value.is(Kind::None)) return json_ ? "null" : "None";
    if (value.is(Kind::Bool) && value.is_true()) return json_ ? "true" : "True";
    if (value.is(Kind::Bool)) return json_ ? "false" : "False";
    if (value.is(Kind::Float)) {
      const double number = value.number();
      if (!json_ || std::isfinite(number)) return spell_real(number);
      return std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity";
    }
    if (json_) value.fail_expecting("something that JSON can hold");
    if (value.is(Kind::Undefined)) return "Undefined";
    fail(ErrorCode::Unsupported, "printing {} is not supported", value.type_name());
  }

  /// Empty for a character that stands for itself.
  std::string escape(char32_t code, char delimiter) const {
    const auto number = static_cast<std::uint32_t>(code);
    if (code == '\\') return "\\\\";
    if (code == static_cast<char32_t>(delimiter)) return {'\\', delimiter};
    if (code == '\n') return "\\n";
    if (code == '\r') return "\\r";
    if (code == '\t') return "\\t";
    if (!json_) {
      if (python_prints(code)) return {};
      if (code <= 0xFF) return fmt::format("\\x{:02x}", number);
      if (code > 0xFFFF) return fmt::format("\\U{:08x}", number);
    } else {
      if (code == '\b') return "\\b";
      if (code == '\f') return "\\f";
      if (code >= 0x20 && (code < 0x7F || !json_->ensure_ascii)) return {};
      if (code > 0xFFFF) {
        return fmt::format("\\u{:04x}\\u{:04x}", 0xD7C0 + (number >> 10),
                           0xDC00 + (number & 0x3FF));
      }
    }
    return fmt::format("\\u{:04x}", number);
  }

  void write_string(const Value& value) {
    const Text& text = value.text();
    const std::string_view bytes = text.view();
    const char delimiter =
        json_ || (bytes.find('\'') != kNowhere && bytes.find('"') == kNowhere) ? '"' : '\'';
    out_.append({&delimiter, 1}, value.is_marked());
    std::size_t written = 0;
    for (std::size_t at = 0; at < bytes.size();) {
      const Utf8Unit unit = decode_utf8(bytes.substr(at));
      if (const std::string escaped = escape(unit.code_point, delimiter); !escaped.empty()) {
        out_.append(text, written, at);
        out_.append(escaped, text.is_marked(at));
        written = at + unit.length;
      }
      at += unit.length;
    }
    out_.append(text, written, bytes.size());
    out_.append({&delimiter, 1}, value.is_marked());
  }

  void write_layout(const Text& layout, bool marked) {
    spend_steps();
    if (marked) return out_.append(layout.view(), true);
    out_.append(layout);
  }

  void break_line(bool marked) {
    if (!json_ || !json_->indent) return;
    out_.append("\n", marked);
    for (int level = 0; level < level_; ++level) write_layout(*json_->indent, marked);
  }

  void start_item(bool first, bool marked) {
    if (!first && json_) write_layout(json_->item_separator, marked);
    if (!first && !json_) out_.append(", ", marked);
    break_line(marked);
  }

  void write_list(const Value& list) {
    const bool marked = list.is_marked();
    const bool tuple = !json_ && list.is(Kind::Tuple);
    const Values& items = list.items();
    out_.append(tuple ? "(" : "[", marked);
    ++level_;
    for (const Value& item : items) {
      start_item(&item == items.data(), marked);
      write(item);
    }
    --level_;
    if (!items.empty()) break_line(marked);
    out_.append(!tuple ? "]" : items.size() == 1 ? ",)" : ")", marked);
  }

  void write_key(const Value& key, bool marked) {
    const bool needs_quotes = json_ && !key.is(Kind::String);
    if (needs_quotes) out_.append("\"", marked);
    write(key);
    if (needs_quotes) out_.append("\"", marked);
    if (json_) return write_layout(json_->key_separator, marked);
    out_.append(": ", marked);
  }

  void write_dict(const Value& dict) {
    const bool marked = dict.is_marked();
    MeteredVector<const Dict::Entry*> entries;
    for (const Dict::Entry& entry : dict.entries()) entries.push_back(&entry);
    if (json_ && json_->sort_keys) {
      std::stable_sort(entries.begin(), entries.end(),
                       [](const auto* a, const auto* b) { return less(a->first, b->first); });
    }
    out_.append("{", marked);
    ++level_;
    for (const Dict::Entry* entry : entries) {
      start_item(entry == entries.front(), marked);
      write_key(entry->first, marked);
      write(entry->second);
    }
    --level_;
    if (!entries.empty()) break_line(marked);
    out_.append("}", marked);
  }

  Text& out_;
  const JsonStyle* json_;
  int level_ = 0;
};

}  // namespace

void print(Text& out, const Value& value) {
  if (value.is(Kind::String)) return out.append(value.text());
  if (!value.is(Kind::Undefined)) Serializer(out, nullptr).write(value);
}

Value stringify(const Value& value) {
  if (value.is(Kind::String)) return value;
  Text text;
  print(text, value);
  return Value::string(std::move(text));
}

Value to_json(const Value& value, const JsonStyle& style) {
  Text text;
  Serializer(text, &style).write(value);
  return Value::string(std::move(text));
}

}  // namespace calrt::jinja
