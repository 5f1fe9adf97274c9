#include "json/json_parser.h"

#include <algorithm>
#include <array>
#include <limits>
#include <memory_resource>
#include <span>
#include <unordered_map>

#include <nlohmann/json.hpp>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

struct PythonNumber {
  std::string_view word;
  double value;
};

constexpr std::array kPythonNumbers{
    PythonNumber{"NaN", std::numeric_limits<double>::quiet_NaN()},
    PythonNumber{"Infinity", std::numeric_limits<double>::infinity()},
    PythonNumber{"-Infinity", -std::numeric_limits<double>::infinity()}};

/// The library cannot be taught Python's numbers, so it is given a null for each.
struct MaskedText {
  std::string text;                        ///< Empty if there are none.
  std::vector<const PythonNumber*> nulls;  ///< What each null stands for, if not for itself.
};

MaskedText mask_python_numbers(std::string_view text) {
  MaskedText masked;
  std::size_t copied = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size() && masked.nulls.size() <= kMaxJsonValues; ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (in_string || (c != 'n' && c != 'N' && c != 'I' && c != '-')) continue;
    if (text.substr(i).starts_with("null")) masked.nulls.push_back(nullptr);
    for (const PythonNumber& number : kPythonNumbers) {
      if (!text.substr(i).starts_with(number.word)) continue;
      masked.nulls.push_back(&number);
      masked.text.append(text.substr(copied, i - copied)).append("null");
      copied = i + number.word.size();
      i = copied - 1;
      break;
    }
  }
  if (copied > 0) masked.text.append(text.substr(copied));
  return masked;
}

// The library's own builder has no limits, and is quadratic in the keys of an ordered object.
class BoundedBuilder {
 public:
  BoundedBuilder(std::string_view text, std::string_view source, ErrorCode blame,
                 std::span<const PythonNumber* const> nulls)
      : text_(text), source_(source), blame_(blame), nulls_(nulls) {}

  void keep_long_integers() { keeps_long_integers_ = true; }
  Json take() { return std::move(open_.front().values.front()); }

  bool null() {
    const PythonNumber* number = null_count_ < nulls_.size() ? nulls_[null_count_++] : nullptr;
    return number != nullptr ? add(number->value) : add(nullptr);
  }
  bool boolean(bool value) { return add(value); }
  bool number_integer(std::int64_t value) { return add(value); }
  bool number_unsigned(std::uint64_t value) { return add(value); }
  bool number_float(double value, const std::string& text) {
    if (!keeps_long_integers_ || text.find_first_not_of("-0123456789") != text.npos)
      return add(value);
    return add(Json::binary({text.begin(), text.end()}));
  }
  bool string(std::string& value) { return add(value); }
  static bool binary(Json::binary_t& /*value*/) { return false; }
  bool start_array(std::size_t /*size*/) { return open(); }
  bool start_object(std::size_t /*size*/) { return open(); }

  bool key(std::string& name) {
    count();  // A key takes more room than most values.
    open_.back().keys.push_back(name);
    return true;
  }

  bool end_array() { return add(close().values); }

  bool end_object() {
    Container members = close();
    Json object = Json::object();
    auto& entries = object.get_ref<Json::object_t&>();
    entries.reserve(members.keys.size());
    // A vocabulary outgrows the caches, where rehashing and freeing scattered nodes is slow.
    std::pmr::monotonic_buffer_resource nodes;
    std::pmr::unordered_map<std::string_view, Json*> seen(members.keys.size(), &nodes);
    for (std::size_t i = 0; i < members.keys.size(); ++i) {
      auto known = seen.find(members.keys[i]);
      if (known == seen.end()) {
        auto& entry = entries.emplace_back(std::move(members.keys[i]), nullptr);
        known = seen.emplace(entry.first, &entry.second).first;
      }
      *known->second = std::move(members.values[i]);
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t position, const std::string& /*token*/,
                   const std::exception& error) {
    const std::string_view before = text_.substr(0, position == 0 ? 0 : position - 1);
    const auto line = std::ranges::count(before, '\n') + 1;
    // The library's text starts with its own id and position, and may end with a huge token.
    std::string_view reason = error.what();
    const std::size_t dash = reason.find(" - ");
    reason.remove_prefix(dash != reason.npos ? dash + 3 : reason.find(' ') + 1);
    reason = reason.substr(0, std::min<std::size_t>(reason.find("; last read"), 160));
    fail(blame_, "{}:{}: not valid JSON: {}", source_, line, explain(before, reason));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  /// `before` is the text up to the byte that the library stopped at.
  std::string explain(std::string_view before, std::string_view reason) const {
    if (trim(text_).empty()) return "it is empty";
    if (before.size() == text_.size()) return "it ends too soon; check that it was copied whole";
    // The whole word, such as the NaN or Infinity that Python writes.
    constexpr std::string_view kWordEnds = " \t\n,:[]{}";
    const std::size_t start = before.find_last_of(kWordEnds) + 1;
    const std::size_t end = text_.find_first_of(kWordEnds, before.size());
    const std::string_view word = text_.substr(start, end - start);
    return fmt::format("{}{}. JSON has double quotes, no comments, no NaN and no trailing commas",
                       printable(reason), word.empty() ? "" : ", at " + quote(word));
  }

  void count() {
    if (++value_count_ <= kMaxJsonValues) return;
    fail(ErrorCode::LimitExceeded, "{}: has more than the limit of {} JSON values and keys",
         source_, kMaxJsonValues);
  }

  bool add(Json value) {
    count();
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > kMaxJsonDepth) {
      fail(ErrorCode::LimitExceeded, "{}: JSON is nested deeper than the limit of {} levels",
           source_, kMaxJsonDepth);
    }
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container container = std::move(open_.back());
    open_.pop_back();
    return container;
  }

  std::string_view text_;
  std::string_view source_;
  ErrorCode blame_;
  std::span<const PythonNumber* const> nulls_;
  std::size_t null_count_ = 0;
  bool keeps_long_integers_ = false;
  std::vector<Container> open_{1};  // The first receives the root.
  std::size_t value_count_ = 0;
};

void reject_nul(std::string_view text, std::string_view source, ErrorCode blame) {
  // The library takes a NUL for the end of the text, and would ignore all that follows.
  if (const std::size_t nul = text.find('\0'); nul != std::string_view::npos) {
    fail(blame, "{}:{}: not valid JSON: it has a NUL byte; save it as UTF-8 text", source,
         std::ranges::count(text.substr(0, nul), '\n') + 1);
  }
}

}  // namespace

Json parse_bounded_json(std::string_view text, std::string_view source, ErrorCode blame,
                        JsonDialect dialect) {
  reject_nul(text, source, blame);
  const MaskedText masked =
      dialect == JsonDialect::Python ? mask_python_numbers(text) : MaskedText();
  if (!masked.text.empty()) text = masked.text;
  BoundedBuilder builder(text, source, blame, masked.nulls);
  Json::sax_parse(text, &builder);
  return builder.take();
}

Json parse_keeping_long_integers(std::string_view text, std::string_view source) {
  reject_nul(text, source, ErrorCode::BadInput);
  BoundedBuilder builder(text, source, ErrorCode::BadInput, {});
  builder.keep_long_integers();
  Json::sax_parse(text, &builder);
  return builder.take();
}

}  // namespace calrt
