#include <algorithm>

#include "support/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/characters.h"
#include "text/jinja/formatting.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

template <Ends kEnds>
Value string_strip(const Value& self, const Arguments& arguments) {
  return strip(self.text(), arguments.bind("chars")[0], kEnds);
}

template <Case kStyle>
Value string_case(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return change_case(self.text(), kStyle);
}

template <auto kSplit>
Value string_split(const Value& self, const Arguments& arguments) {
  const auto [separator, max_splits] = arguments.bind("sep", "maxsplit");
  return Value::list(kSplit(self.text(), separator, max_splits));
}

Value string_splitlines(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return Value::list(split_lines(self.text()));
}

template <Ends kEnd>
bool has_affix(std::string_view text, std::string_view affix) {
  spend_bytes(kBytesPerStep + affix.size());
  return kEnd == Ends::Left ? text.starts_with(affix) : text.ends_with(affix);
}

template <Ends kEnd>
Value string_has_affix(const Value& self, const Arguments& arguments) {
  const auto [affixes] = arguments.bind("affix");
  for (const Value& affix : affixes.is(Kind::Tuple) ? affixes.items() : Values{affixes}) {
    if (has_affix<kEnd>(self.view(), affix.view())) return Value::boolean(true);
  }
  return Value::boolean(false);
}

template <Ends kEnd>
Value string_remove_affix(const Value& self, const Arguments& arguments) {
  const auto [affix] = arguments.bind("affix");
  if (!has_affix<kEnd>(self.view(), affix.view())) return self;
  const std::size_t begin = kEnd == Ends::Left ? affix.view().size() : 0;
  return Value::string(self.text().slice(begin, begin + self.view().size() - affix.view().size()));
}

Value string_replace(const Value& self, const Arguments& arguments) {
  const auto [old, replacement, count] = arguments.bind("old", "new", "count");
  return replace(self.text(), old.text(), replacement.text(), count);
}

Value string_join(const Value& self, const Arguments& arguments) {
  const Value parts = iterate(arguments.bind("iterable")[0]);
  for (const Value& part : parts.items()) {
    if (!part.is(Kind::String)) part.fail_expecting("a string to join");
  }
  return join(self.text(), parts.items());
}

Value string_find(const Value& self, const Arguments& arguments) {
  const std::size_t offset = find_text(self.view(), arguments.bind("sub")[0].view());
  if (offset == kNowhere) return Value::integer(-1);
  return Value::count(count_characters(self.view().substr(0, offset)));
}

Value string_count(const Value& self, const Arguments& arguments) {
  const auto [part] = arguments.bind("sub");
  if (part.view().empty()) return Value::count(length_of(self) + 1);
  return Value::count(split(self.text(), part, {}).size() - 1);
}

Value string_format(const Value& self, const Arguments& arguments) {
  return format_braces(self.text(), arguments.positional, arguments.keywords);
}

Value dict_get(const Value& self, const Arguments& arguments) {
  const auto [key, fallback] = arguments.bind("key", "default");
  if (const Value* found = self.entries().find(key)) return *found;
  return arguments.size() < 2 ? Value::none() : fallback;
}

Value dict_items(const Value& self, const Arguments& arguments) {
  arguments.bind();
  return Value::sequence(Kind::View, pairs_of(self.entries()));
}

template <Value Dict::Entry::*kPart>
Value dict_column(const Value& self, const Arguments& arguments) {
  arguments.bind();
  Values column;
  for (const Dict::Entry& entry : self.entries()) column.push_back(entry.*kPart);
  return Value::sequence(Kind::View, std::move(column));
}

Value list_count(const Value& self, const Arguments& arguments) {
  const Value wanted = arguments.bind("value")[0];
  return Value::integer(std::count_if(self.items().begin(), self.items().end(),
                                      [&](const Value& item) { return equal(item, wanted); }));
}

Value list_index(const Value& self, const Arguments& arguments) {
  const auto [wanted] = arguments.bind("value");
  for (std::size_t index = 0; index < self.items().size(); ++index) {
    if (equal(self.items()[index], wanted)) return Value::count(index);
  }
  fail(ErrorCode::BadInput, "the value is not in the list");
}

Value loop_cycle(const Value& self, const Arguments& arguments) {
  if (arguments.positional.empty()) fail(ErrorCode::BadInput, "cycle needs an argument");
  return arguments.positional[self.items()[1].whole() % arguments.positional.size()];
}

constexpr Builtin kStringMethods[] = {
    {"strip", string_strip<Ends::Both>},
    {"lstrip", string_strip<Ends::Left>},
    {"rstrip", string_strip<Ends::Right>},
    {"startswith", string_has_affix<Ends::Left>},
    {"endswith", string_has_affix<Ends::Right>},
    {"removeprefix", string_remove_affix<Ends::Left>},
    {"removesuffix", string_remove_affix<Ends::Right>},
    {"split", string_split<split>},
    {"rsplit", string_split<split_from_right>},
    {"splitlines", string_splitlines},
    {"lower", string_case<Case::Lower>},
    {"upper", string_case<Case::Upper>},
    {"capitalize", string_case<Case::Capitalized>},
    {"title", string_case<Case::Title>},
    {"replace", string_replace},
    {"join", string_join},
    {"find", string_find},
    {"count", string_count},
    {"format", string_format},
};
constexpr Builtin kDictMethods[] = {
    {"get", dict_get},
    {"items", dict_items},
    {"keys", dict_column<&Dict::Entry::first>},
    {"values", dict_column<&Dict::Entry::second>},
};
constexpr Builtin kListMethods[] = {{"count", list_count}, {"index", list_index}};
constexpr Builtin kLoopMethods[] = {{"cycle", loop_cycle}};

std::span<const Builtin> methods_of(Kind kind) {
  if (kind == Kind::String) return kStringMethods;
  if (kind == Kind::Dict) return kDictMethods;
  if (kind == Kind::List || kind == Kind::Tuple) return kListMethods;
  if (kind == Kind::Loop) return kLoopMethods;
  return {};
}

}  // namespace

bool has_method(Kind kind, std::string_view name) {
  return find_builtin(methods_of(kind), name) != nullptr;
}

Value call_method(std::string_view name, const Value& object, const Arguments& arguments) {
  const Builtin* method = find_builtin(methods_of(object.kind()), name);
  if (method == nullptr) {
    fail(ErrorCode::Unsupported, "the method {} of {} is not supported", quote(name),
         object.type_name());
  }
  return method->call(object, arguments);
}

}  // namespace calrt::jinja
