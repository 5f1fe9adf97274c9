#include <algorithm>
#include <numeric>

#include "support/fail.h"
#include "text/jinja/access.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/printing.h"
#include "text/jinja/strings.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

Values copy_items(const Value& input) {
  const Value all = iterate(input);
  spend_steps(all.items().size());
  return all.items();
}

/// What a path such as "function.name" leads to in each item; with no path, the items.
Values pluck(Values items, const Value& path, const Value& fallback = {}) {
  if (path.is_absent()) return items;
  for (Value key :
       path.is(Kind::String) ? split(path.text(), Value::string("."), {}) : Values{path}) {
    if (const auto index = key.is(Kind::String) ? parse_unsigned(key.view()) : std::nullopt) {
      key = Value::count(*index);
    }
    spend_steps(items.size());
    for (Value& item : items) {
      item = get_item(item, key);
      if (item.is(Kind::Undefined) && !fallback.is_absent()) item = fallback;
    }
  }
  return items;
}

Values sort_keys_of(const Values& items, const Value& path, const Value& case_sensitive) {
  Values keys = pluck(items, path);
  for (Value& key : keys) {
    if (key.is(Kind::String) && !case_sensitive.is_true())
      key = change_case(key.text(), Case::Lower);
  }
  return keys;
}

Value sorted_by(const Values& items, const Values& keys, bool descending) {
  MeteredVector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) {
    if (descending) std::swap(a, b);
    return !equal(keys[a], keys[b]) && less(keys[a], keys[b]);
  });
  Values sorted;
  for (const std::size_t index : order) sorted.push_back(items[index]);
  return Value::list(std::move(sorted));
}

Value filter_sort(const Value& input, const Arguments& arguments) {
  const auto [reverse, case_sensitive, path] =
      arguments.bind("reverse", "case_sensitive", "attribute");
  const Values items = copy_items(input);
  return sorted_by(items, sort_keys_of(items, path, case_sensitive), reverse.is_true());
}

Value filter_dictsort(const Value& input, const Arguments& arguments) {
  const auto [case_sensitive, by, reverse] = arguments.bind("case_sensitive", "by", "reverse");
  const bool by_key = by.is_absent() || by.view() == "key";
  if (!by_key && by.view() != "value") fail(ErrorCode::BadInput, "dictsort sorts by key or value");
  const Values pairs = pairs_of(input.entries());
  return sorted_by(pairs, sort_keys_of(pairs, Value::integer(by_key ? 0 : 1), case_sensitive),
                   reverse.is_true());
}

template <bool kLargest>
Value filter_extreme(const Value& input, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const Values items = copy_items(input);
  if (items.empty()) return {};
  const Values keys = sort_keys_of(items, path, case_sensitive);
  const auto best = kLargest ? std::max_element(keys.begin(), keys.end(), less)
                             : std::min_element(keys.begin(), keys.end(), less);
  return items[best - keys.begin()];
}

Value filter_unique(const Value& input, const Arguments& arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  const Values items = copy_items(input);
  const Values keys = sort_keys_of(items, path, case_sensitive);
  Dict seen;
  Values kept;
  for (std::size_t index = 0; index < items.size(); ++index) {
    seen.set(keys[index], {});
    if (seen.size() > kept.size()) kept.push_back(items[index]);
  }
  return Value::sequence(Kind::Iterator, std::move(kept));
}

Value filter_map(const Value& input, const Arguments& arguments) {
  Values items = input.is_true() ? copy_items(input) : Values();
  if (arguments.positional.empty()) {
    const auto [path, fallback] = arguments.bind("attribute", "default");
    if (path.is_absent()) fail(ErrorCode::BadInput, "map needs a filter or an attribute");
    items = pluck(std::move(items), path, fallback);
  } else {
    const Arguments rest = arguments.after(1);
    for (Value& item : items) item = apply_filter(arguments.positional[0].view(), item, rest);
  }
  return Value::sequence(Kind::Iterator, std::move(items));
}

template <bool kKeep, bool kByAttribute>
Value filter_select(const Value& input, const Arguments& arguments) {
  const Values items = input.is_true() ? copy_items(input) : Values();
  const Arguments test = arguments.after(kByAttribute ? 1 : 0);
  const Arguments rest = test.after(test.positional.empty() ? 0 : 1);
  const Values tested = pluck(items, kByAttribute ? arguments.positional[0] : Value());
  Values kept;
  for (std::size_t index = 0; index < items.size(); ++index) {
    const bool passes = test.positional.empty()
                            ? tested[index].is_true()
                            : apply_test(test.positional[0].view(), tested[index], rest);
    if (passes == kKeep) kept.push_back(items[index]);
  }
  return Value::sequence(Kind::Iterator, std::move(kept));
}

Value filter_join(const Value& input, const Arguments& arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  return join(stringify(separator).text(), pluck(copy_items(input), path));
}

Value filter_sum(const Value& input, const Arguments& arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  Value sum = start.is_absent() ? Value::integer(0) : start;
  for (const Value& item : pluck(copy_items(input), path)) sum = operate(Operator::Add, sum, item);
  return sum;
}

Value filter_list(const Value& input, const Arguments& arguments) {
  arguments.bind();
  return Value::list(copy_items(input)).marked(input.is_marked());
}

Value filter_items(const Value& input, const Arguments& arguments) {
  arguments.bind();
  return Value::sequence(Kind::Iterator,
                         input.is(Kind::Undefined) ? Values() : pairs_of(input.entries()));
}

Value filter_first(const Value& input, const Arguments& arguments) {
  arguments.bind();
  const Value items = input.is(Kind::Iterator) ? Value::list(input.take(1)) : iterate(input);
  return get_item(items, Value::integer(0));
}

Value filter_last(const Value& input, const Arguments& arguments) {
  arguments.bind();
  if (input.is(Kind::Iterator)) input.fail_expecting("a list");
  return get_item(iterate(input), Value::integer(-1));
}

Value filter_reverse(const Value& input, const Arguments& arguments) {
  arguments.bind();
  if (input.is(Kind::String)) {
    return get_slice(input, Value::none(), Value::none(), Value::integer(-1));
  }
  Values items = copy_items(input);
  std::reverse(items.begin(), items.end());
  return Value::sequence(input.is(Kind::Iterator) ? Kind::List : Kind::Iterator, std::move(items));
}

constexpr Builtin kSequenceFilters[] = {
    {"items", filter_items},
    {"join", filter_join},
    {"list", filter_list},
    {"first", filter_first},
    {"last", filter_last},
    {"map", filter_map},
    {"select", filter_select<true, false>},
    {"reject", filter_select<false, false>},
    {"selectattr", filter_select<true, true>},
    {"rejectattr", filter_select<false, true>},
    {"reverse", filter_reverse},
    {"sort", filter_sort},
    {"dictsort", filter_dictsort},
    {"unique", filter_unique},
    {"min", filter_extreme<false>},
    {"max", filter_extreme<true>},
    {"sum", filter_sum},
};

}  // namespace

std::span<const Builtin> sequence_filters() { return kSequenceFilters; }

}  // namespace calrt::jinja
