#include "package/record_reader.h"

#include <algorithm>
#include <charconv>

#include "package/package_limits.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view piece = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), piece.size() + 1));
  return piece;
}

// Text pasted from a web page or a document has no-break spaces where it shows spaces.
std::size_t blank_length(std::string_view text) {
  if (text.starts_with("\xC2\xA0")) return 2;
  return text[0] == ' ' || (text[0] >= '\t' && text[0] <= '\r') ? 1 : 0;
}

std::string with_single_spaces(std::string_view line) {
  std::string clean;
  bool after_blank = false;
  while (!line.empty()) {
    const std::size_t blank = blank_length(line);
    if (blank == 0) {
      if (after_blank && !clean.empty()) clean += ' ';
      clean += line[0];
    }
    after_blank = blank > 0;
    line.remove_prefix(std::max<std::size_t>(blank, 1));
  }
  return clean;
}

}  // namespace

RecordReader::RecordReader(std::string_view text, std::string_view source)
    : unread_lines_(text), source_(source) {}

bool RecordReader::next() {
  while (!unread_lines_.empty()) {
    const std::string_view text = take_until(unread_lines_, '\n');
    ++line_;
    if (text.find('\0') != std::string_view::npos) {
      fail_here("has a NUL byte, so it is not text; copy the manifest again, or save it as UTF-8",
                ErrorCode::BadPackage);
    }
    if (text.size() > kMaxManifestLineBytes) {
      fail_here(fmt::format("the line is longer than the limit of {}; write one record a line",
                            format_bytes(kMaxManifestLineBytes)),
                ErrorCode::LimitExceeded);
    }
    record_ = with_single_spaces(text);
    if (!record_.empty()) return true;
  }
  return false;
}

std::string_view RecordReader::peek(std::size_t index) const {
  std::string_view fields = record_;
  for (; index > 0; --index) take_until(fields, ' ');
  return take_until(fields, ' ');
}

std::string_view RecordReader::begin(std::string_view form) {
  form_ = form;
  unread_fields_ = record_;
  return take_until(unread_fields_, ' ');
}

bool RecordReader::begin_once(std::string_view form) {
  const std::string key(begin(form));
  const auto [first, is_new] = stated_.try_emplace(key, Stated{std::string(unread_fields_), line_});
  if (first->second.value != unread_fields_) {
    fail_here(fmt::format("{} is {} here and {} on line {}; remove one of the two", quote(key),
                          quote(unread_fields_), quote(first->second.value), first->second.line),
              ErrorCode::BadPackage);
  }
  return is_new;
}

void RecordReader::end() {
  if (!unread_fields_.empty()) fail_expecting("the end of the line", unread_fields_);
}

void RecordReader::keyword(std::string_view expected) {
  const std::string_view found = take_until(unread_fields_, ' ');
  if (found != expected) fail_expecting(quote(expected), found);
}

std::string_view RecordReader::word(std::string_view what) {
  if (unread_fields_.empty()) fail_expecting(what, {});
  return take_until(unread_fields_, ' ');
}

std::string RecordReader::rest(std::string_view what) {
  if (unread_fields_.empty()) fail_expecting(what, {});
  return std::string(take_until(unread_fields_, '\n'));
}

std::uint64_t RecordReader::number(std::uint64_t max) {
  const std::string_view found = take_until(unread_fields_, ' ');
  const auto value = parse_unsigned(found);
  if (!value || *value > max) {
    fail_expecting(fmt::format("a decimal or 0x number from 0 to {}", max), found);
  }
  return *value;
}

std::uint64_t RecordReader::number_after(std::string_view expected_keyword) {
  keyword(expected_keyword);
  return number();
}

std::vector<std::string> RecordReader::list() {
  const std::size_t close = unread_fields_.find(']');
  if (!unread_fields_.starts_with('[') || close == std::string_view::npos) {
    fail_expecting("a list in brackets", unread_fields_);
  }
  const std::string_view inside = trim(unread_fields_.substr(1, close - 1));
  unread_fields_ = trim(unread_fields_.substr(close + 1));
  std::vector<std::string> items;
  if (inside.empty()) return items;
  for (const std::string_view item : split(inside, ',')) {
    if (trim(item).empty()) fail_expecting("an item on each side of a comma", inside);
    if (items.size() == kMaxManifestListItems) {
      fail_here(fmt::format("the list has more than the limit of {} items; shorten it",
                            kMaxManifestListItems),
                ErrorCode::LimitExceeded);
    }
    items.emplace_back(trim(item));
  }
  return items;
}

std::vector<std::uint64_t> RecordReader::shape() {
  std::vector<std::uint64_t> dimensions;
  for (const std::string& item : list()) {
    const auto dimension = parse_unsigned(item);
    if (!dimension) fail_expecting("a dimension that is a whole number of at most 64 bits", item);
    dimensions.push_back(*dimension);
  }
  return dimensions;
}

ChipMask RecordReader::chips() {
  keyword("chip");
  ChipMask mask;
  for (std::uint32_t bits = 0; bits < kMaxChips; bits += 32) {
    const std::string_view found = take_until(unread_fields_, ' ');
    const char* const last = found.data() + found.size();
    std::uint32_t value = 0;
    const auto result = std::from_chars(found.data(), last, value, 16);
    if (result.ec != std::errc{} || result.ptr != last) {
      fail_expecting("a chip mask of three 32-bit hex words without 0x", found);
    }
    mask = (mask << 32) | ChipMask(value);
  }
  return mask;
}

void RecordReader::fail_here(std::string_view problem, ErrorCode code) const {
  fail(code, "{}:{}: {}", source_, line_, problem);
}

void RecordReader::fail_expecting(std::string_view expected, std::string_view found) const {
  fail_here(fmt::format("expected {}, found {}; write the line as '{}'", expected,
                        found.empty() ? "the end of the line" : quote(found), form_),
            ErrorCode::BadPackage);
}

}  // namespace calrt
