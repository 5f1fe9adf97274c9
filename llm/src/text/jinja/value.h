#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>
#include <utility>

#include "text/jinja/budget.h"
#include "text/jinja/text.h"

namespace calrt::jinja {

class Dict;
class Value;
struct Closure;
using Values = MeteredVector<Value>;

enum class Kind : std::uint8_t {
  Undefined,  ///< Remembers the name that was looked for.
  None,
  Bool,
  Int,
  Float,
  String,
  List,
  Tuple,
  View,      ///< What range(), keys(), values() and items() give.
  Iterator,  ///< What map, select and the like give: always true, and good for one pass.
  Dict,
  Namespace,
  Loop,      ///< items() are all that the loop visits, its index and the previous item.
  Method,    ///< items() are the object and the method's name.
  Function,  ///< text() is its name.
  Macro,
};

/// A Python value, cheap to copy. What it owns is immutable and at most kMaxNesting deep, and it
/// does not own a namespace, so there is neither a cycle to leak nor a long chain to destroy.
class Value {
 public:
  Value() = default;
  static Value undefined(const Value& name);
  static Value none() { return Value(Kind::None); }
  static Value boolean(bool truth);
  static Value integer(std::int64_t number);
  static Value count(std::size_t number) { return integer(static_cast<std::int64_t>(number)); }
  static Value real(double number);
  /// An integer beyond 64 bits: a float that prints as these digits.
  static Value long_integer(std::string_view digits);
  static Value string(Text text);
  /// Text of the template's own.
  static Value string(std::string_view text) { return string(Text(text)); }
  static Value sequence(Kind kind, Values items);
  static Value list(Values items) { return sequence(Kind::List, std::move(items)); }
  static Value dict(Dict entries);
  /// `attributes` must outlive every use of the value.
  static Value name_space(Dict& attributes);
  static Value function(const Value& name);
  static Value macro(std::shared_ptr<const Closure> closure);

  /// The same value, printed as the caller's if `from_caller`. A string has marks of its own.
  Value marked(bool from_caller = true) const;
  bool is_marked() const;
  /// The same string as the filter "safe" leaves it: "+" escapes for HTML what is added to it.
  Value as_markup() const;
  bool is_markup() const { return markup_; }

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  /// Undefined or none, as an argument that was left out is.
  bool is_absent() const { return is(Kind::Undefined) || is(Kind::None); }
  bool is_whole() const { return is(Kind::Bool) || is(Kind::Int); }
  bool is_number() const { return is_whole() || is(Kind::Float); }
  bool has_items() const { return is(Kind::List) || is(Kind::Tuple) || is(Kind::View); }
  bool is_true() const;
  /// Whether both refer to one object.
  bool shares_object_with(const Value& other) const { return object_ == other.object_; }
  /// "a string", for messages.
  std::string_view type_name() const;

  // Each of these throws BadInput if the value is of another kind.
  std::int64_t whole() const;
  double number() const;
  /// Empty unless it is a long integer.
  std::string_view digits() const;
  const Text& text() const;
  std::string_view view() const { return text().view(); }
  const Values& items() const;
  const Dict& entries() const;
  Dict& attributes() const;
  const Closure& closure() const;

  /// Takes up to `count` of the items that an iterator has left.
  Values take(std::size_t count) const;

  /// Says that `expected` should stand here, or that the value is undefined.
  [[noreturn]] void fail_expecting(std::string_view expected) const;

 private:
  explicit Value(Kind kind, std::shared_ptr<const void> object = {})
      : kind_(kind), object_(std::move(object)) {}
  void enclose(const Value& part);

  Kind kind_ = Kind::Undefined;
  bool marked_ = false;
  bool markup_ = false;
  std::uint8_t nesting_ = 0;
  union {
    std::int64_t whole_ = 0;
    double real_;
    Dict* attributes_;
  };
  std::shared_ptr<const void> object_;
};

/// Keeps its entries in the order of insertion. A key is a string, a number or none.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  const Value* find(const Value& key) const;
  void set(const Value& key, Value value);
  void set(std::string_view key, Value value) { set(Value::string(key), std::move(value)); }

  std::size_t size() const { return entries_.size(); }
  auto begin() const { return entries_.begin(); }
  auto end() const { return entries_.end(); }

 private:
  struct KeyOrder {
    bool operator()(const Value& a, const Value& b) const;
  };

  MeteredVector<Entry> entries_;
  std::map<Value, std::size_t, KeyOrder, Metered<std::pair<const Value, std::size_t>>> positions_;
};

}  // namespace calrt::jinja
