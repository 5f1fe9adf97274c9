#include "text/jinja/value.h"

#include <algorithm>
#include <cstdlib>
#include <string>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

struct Sequence {
  Values items;
  mutable std::size_t taken = 0;  ///< Only of an iterator, which never leaves its rendering.
};

void check_key(const Value& key) {
  if (key.is(Kind::Tuple)) fail(ErrorCode::Unsupported, "a tuple as a key is not supported");
  if (!key.is(Kind::String) && !key.is_number() && !key.is_absent()) key.fail_expecting("a key");
}

}  // namespace

Value Value::undefined(const Value& name) {
  return Value(Kind::Undefined, name.is(Kind::String) ? name.object_ : nullptr);
}

Value Value::boolean(bool truth) {
  Value value(Kind::Bool);
  value.whole_ = truth ? 1 : 0;
  return value;
}

Value Value::integer(std::int64_t number) {
  Value value(Kind::Int);
  value.whole_ = number;
  return value;
}

Value Value::real(double number) {
  Value value(Kind::Float);
  value.real_ = number;
  return value;
}

Value Value::long_integer(std::string_view digits) {
  Value value(Kind::Float, make_metered(Text(digits)));
  value.real_ = std::strtod(std::string(digits).c_str(), nullptr);
  return value;
}

std::string_view Value::digits() const {
  return is(Kind::Float) && object_ ? static_cast<const Text*>(object_.get())->view() : "";
}

Value Value::string(Text text) {
  spend_steps();
  return Value(Kind::String, make_metered(std::move(text)));
}

Value Value::sequence(Kind kind, Values items) {
  spend_steps(1 + items.size());
  Value value(kind);
  for (const Value& item : items) value.enclose(item);
  value.object_ = make_metered(Sequence{std::move(items)});
  return value;
}

Value Value::dict(Dict entries) {
  Value value(Kind::Dict);
  for (const auto& entry : entries) value.enclose(entry.second);
  value.object_ = make_metered(std::move(entries));
  return value;
}

Value Value::name_space(Dict& attributes) {
  Value value(Kind::Namespace);
  value.attributes_ = &attributes;
  return value;
}

Value Value::function(const Value& name) { return Value(Kind::Function, name.object_); }

Value Value::macro(std::shared_ptr<const Closure> closure) {
  return Value(Kind::Macro, std::move(closure));
}

void Value::enclose(const Value& part) {
  if (part.nesting_ >= kMaxNesting) {
    fail(ErrorCode::LimitExceeded, "lists and dicts nest more than {} deep", kMaxNesting);
  }
  nesting_ = std::max(nesting_, static_cast<std::uint8_t>(part.nesting_ + 1));
}

Value Value::marked(bool from_caller) const {
  Value value = *this;
  value.marked_ = from_caller;
  return value;
}

bool Value::is_marked() const { return marked_ || (is(Kind::String) && text().has_marks()); }

Value Value::as_markup() const {
  Value value = *this;
  value.markup_ = true;
  return value;
}

bool Value::is_true() const {
  if (is_absent()) return false;
  if (is_number()) return number() != 0;
  if (is(Kind::String)) return !view().empty();
  if (has_items()) return !items().empty();
  return !is(Kind::Dict) || entries().size() > 0;
}

std::string_view Value::type_name() const {
  switch (kind_) {
    case Kind::Undefined:
      return "an undefined value";
    case Kind::None:
      return "none";
    case Kind::Bool:
      return "a boolean";
    case Kind::Int:
      return "an integer";
    case Kind::Float:
      return "a float";
    case Kind::String:
      return "a string";
    case Kind::List:
      return "a list";
    case Kind::Tuple:
      return "a tuple";
    case Kind::View:
      return "a range or a view of a dict";
    case Kind::Iterator:
      return "an iterator";
    case Kind::Dict:
      return "a dict";
    case Kind::Namespace:
      return "a namespace";
    case Kind::Loop:
      return "a loop";
    case Kind::Method:
      return "a method";
    case Kind::Function:
      return "a function";
    case Kind::Macro:
      break;
  }
  return "a macro";
}

std::int64_t Value::whole() const {
  if (!is_whole()) fail_expecting("an integer");
  return whole_;
}

double Value::number() const {
  if (!is_number()) fail_expecting("a number");
  return is(Kind::Float) ? real_ : static_cast<double>(whole_);
}

const Text& Value::text() const {
  if (!is(Kind::String) && !is(Kind::Function)) fail_expecting("a string");
  return *static_cast<const Text*>(object_.get());
}

const Values& Value::items() const {
  if (!has_items() && !is(Kind::Loop) && !is(Kind::Method)) fail_expecting("a list");
  return static_cast<const Sequence*>(object_.get())->items;
}

const Dict& Value::entries() const {
  if (!is(Kind::Dict)) fail_expecting("a dict");
  return *static_cast<const Dict*>(object_.get());
}

Dict& Value::attributes() const {
  if (!is(Kind::Namespace)) fail_expecting("a namespace");
  return *attributes_;
}

const Closure& Value::closure() const {
  if (!is(Kind::Macro)) fail_expecting("something to call");
  return *static_cast<const Closure*>(object_.get());
}

Values Value::take(std::size_t count) const {
  if (!is(Kind::Iterator)) fail_expecting("an iterator");
  const auto& sequence = *static_cast<const Sequence*>(object_.get());
  const Value* first = sequence.items.data() + sequence.taken;
  count = std::min(count, sequence.items.size() - sequence.taken);
  sequence.taken += count;
  return Values(first, first + count);
}

void Value::fail_expecting(std::string_view expected) const {
  if (is(Kind::Undefined) && object_) {
    fail(ErrorCode::BadInput, "{} is undefined",
         quote(static_cast<const Text*>(object_.get())->view()));
  }
  fail(ErrorCode::BadInput, "expected {}, not {}", expected, type_name());
}

bool Dict::KeyOrder::operator()(const Value& a, const Value& b) const {
  if (a.is(Kind::String) && b.is(Kind::String)) {
    spend_bytes(std::min(a.view().size(), b.view().size()) / 4 + 1);
    return a.view() < b.view();
  }
  if (a.is_whole() && b.is_whole()) return a.whole() < b.whole();
  if (a.is_number() && b.is_number()) return a.number() < b.number();
  return a.kind() < b.kind();
}

const Value* Dict::find(const Value& key) const {
  spend_bytes(1);
  const auto position = positions_.find(key);
  return position == positions_.end() ? nullptr : &entries_[position->second].second;
}

void Dict::set(const Value& key, Value value) {
  check_key(key);
  spend_steps(2);
  const auto [position, is_new] = positions_.emplace(key, entries_.size());
  if (is_new) {
    entries_.emplace_back(key, std::move(value));
  } else {
    entries_[position->second].second = std::move(value);
  }
}

}  // namespace calrt::jinja
