#pragma once

#include "text/jinja/value.h"

// Looking inside a value.
namespace calrt::jinja {

/// `object.name`: a method if there is one, else an item.
Value get_attribute(const Value& object, const Value& name);
/// `object[key]`: an item if there is one, else a method.
Value get_item(const Value& object, const Value& key);
/// `object[start:stop:step]`, with none for a bound that is left out.
Value get_slice(const Value& object, const Value& start, const Value& stop, const Value& step);

std::size_t length_of(const Value& value);
/// A value whose items() are what a loop over `value` visits.
Value iterate(const Value& value);
/// A dict's (key, value) tuples.
Values pairs_of(const Dict& dict);

}  // namespace calrt::jinja
