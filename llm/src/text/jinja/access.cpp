#include "text/jinja/access.h"

#include <algorithm>
#include <limits>
#include <optional>

#include "support/fail.h"
#include "text/jinja/builtins.h"
#include "text/jinja/characters.h"

namespace calrt::jinja {
namespace {

std::int64_t signed_length(const Value& value) {
  return static_cast<std::int64_t>(length_of(value));
}

Value substring(const Text& text, std::size_t first, std::size_t count) {
  const std::size_t begin = offset_of_character(text.view(), first);
  return Value::string(
      text.slice(begin, begin + offset_of_character(text.view().substr(begin), count)));
}

Value loop_attribute(const Value& loop, const Value& name) {
  const Values& items = loop.items()[0].items();
  const auto index = static_cast<std::size_t>(loop.items()[1].whole());
  const std::string_view field = name.view();
  if (field == "index0") return Value::count(index);
  if (field == "index") return Value::count(index + 1);
  if (field == "first") return Value::boolean(index == 0);
  if (field == "last") return Value::boolean(index + 1 == items.size());
  if (field == "length") return Value::count(items.size());
  if (field == "revindex") return Value::count(items.size() - index);
  if (field == "revindex0") return Value::count(items.size() - index - 1);
  if (field == "depth") return Value::count(1);
  if (field == "depth0") return Value::count(0);
  if (field == "previtem" && index > 0) return loop.items()[2];
  if (field == "nextitem" && index + 1 < items.size()) return items[index + 1];
  return Value::undefined(name);
}

Value item_or_undefined(const Value& object, const Value& key) {
  if (object.is(Kind::Undefined)) object.fail_expecting("something to look into");
  if (object.is(Kind::Dict) || object.is(Kind::Namespace)) {
    const Value* found = (object.is(Kind::Dict) ? object.entries() : object.attributes()).find(key);
    if (found != nullptr) return *found;
  } else if (object.is(Kind::Loop) && key.is(Kind::String)) {
    return loop_attribute(object, key);
  } else if ((object.has_items() || object.is(Kind::String)) && key.is_whole()) {
    const std::int64_t length = signed_length(object);
    const std::int64_t index = key.whole() < 0 ? key.whole() + length : key.whole();
    if (index >= 0 && index < length) {
      return object.has_items() ? object.items()[index] : substring(object.text(), index, 1);
    }
  }
  return Value::undefined(key);
}

std::optional<Value> bound_method(const Value& object, const Value& name) {
  if (!name.is(Kind::String) || !has_method(object.kind(), name.view())) return std::nullopt;
  return Value::sequence(Kind::Method, {object, name});
}

}  // namespace

Value get_attribute(const Value& object, const Value& name) {
  if (auto method = bound_method(object, name)) return *std::move(method);
  return item_or_undefined(object, name);
}

Value get_item(const Value& object, const Value& key) {
  const Value item = item_or_undefined(object, key);
  return item.is(Kind::Undefined) ? bound_method(object, key).value_or(item) : item;
}

Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step) {
  if (!object.has_items() && !object.is(Kind::String)) object.fail_expecting("a list or a string");
  const std::int64_t length = signed_length(object);
  const std::int64_t stride =
      step.is(Kind::None) ? 1 : std::clamp(step.whole(), -length - 1, length + 1);
  if (stride == 0) fail(ErrorCode::BadInput, "a slice's step cannot be zero");
  const std::int64_t lowest = stride > 0 ? 0 : -1;
  const std::int64_t highest = length + lowest;
  const auto position = [&](const Value& bound, std::int64_t fallback) {
    if (bound.is(Kind::None)) return fallback;
    return std::clamp(bound.whole() < 0 ? bound.whole() + length : bound.whole(), lowest, highest);
  };
  const std::int64_t first = position(start, stride > 0 ? lowest : highest);
  const std::int64_t end = position(stop, stride > 0 ? highest : lowest);
  if (object.is(Kind::String) && stride == 1) {
    return substring(object.text(), first, std::max(end, first) - first);
  }

  const Value all = iterate(object);
  Values chosen;
  for (std::int64_t at = first; stride > 0 ? at < end : at > end; at += stride) {
    chosen.push_back(all.items()[at]);
  }
  if (object.has_items()) {
    return Value::sequence(object.kind(), std::move(chosen)).marked(object.is_marked());
  }
  Text text;
  for (const Value& character : chosen) text.append(character.text());
  return Value::string(std::move(text));
}

std::size_t length_of(const Value& value) {
  if (value.is(Kind::Undefined)) return 0;
  if (value.is(Kind::String)) return count_characters(value.view());
  if (value.is(Kind::Dict)) return value.entries().size();
  if (!value.has_items()) value.fail_expecting("something with a length");
  return value.items().size();
}

Value iterate(const Value& value) {
  if (value.has_items()) return value;
  Values items;
  if (value.is(Kind::Iterator)) {
    items = value.take(std::numeric_limits<std::size_t>::max());
  } else if (value.is(Kind::Dict)) {
    for (const auto& entry : value.entries()) items.push_back(entry.first);
  } else if (value.is(Kind::String)) {
    for (std::size_t at = 0; at < value.view().size(); at += items.back().view().size()) {
      items.push_back(
          Value::string(value.text().slice(at, at + character_at(value.view(), at).size())));
    }
  } else if (!value.is(Kind::Undefined)) {
    value.fail_expecting("something to loop over");
  }
  return Value::list(std::move(items));
}

Values pairs_of(const Dict& dict) {
  Values pairs;
  for (const auto& [key, value] : dict) pairs.push_back(Value::sequence(Kind::Tuple, {key, value}));
  return pairs;
}

}  // namespace calrt::jinja
