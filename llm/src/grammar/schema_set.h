#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "json/json.h"

namespace calrt {

/// JSON's types as bits. A number is an integer or a fraction.
struct JsonTypes {
  static constexpr unsigned kObject = 1;
  static constexpr unsigned kArray = 2;
  static constexpr unsigned kString = 4;
  static constexpr unsigned kInteger = 8;
  static constexpr unsigned kFraction = 16;
  static constexpr unsigned kBoolean = 32;
  static constexpr unsigned kNull = 64;
  static constexpr unsigned kNumber = kInteger | kFraction;
  static constexpr unsigned kAll = 127;

  /// 0 for a name that is no type's.
  static unsigned named(std::string_view name);
  static unsigned of(const Json& value);
};

struct NumberBound {
  long double value = 0;  ///< Holds any integer of 64 bits.
  bool is_exclusive = false;
};

/// Schemas that must all hold for one value: a schema, what its `$ref` and `allOf` bring in, and
/// the branches that were chosen of its `anyOf` and `oneOf`. A malformed keyword throws when read.
class SchemaSet {
 public:
  explicit SchemaSet(const JsonField& root);

  void add(const JsonField& schema);
  /// A set in the same document, for another value.
  SchemaSet fresh() const { return SchemaSet(document_); }
  /// Whether the document's `$schema` names a draft before 2020-12.
  bool predates_prefix_items() const;

  const std::vector<JsonField>& schemas() const { return schemas_; }
  /// One of schemas(), and those of them that it brings in.
  std::vector<JsonField> within(const JsonField& schema) const;
  /// A keyword's value in each schema that has it.
  std::vector<JsonField> all(std::string_view keyword) const;
  bool has(std::string_view keyword) const { return !all(keyword).empty(); }
  bool is_false() const { return is_false_; }
  bool has_followed_ref() const { return has_followed_ref_; }
  /// Each `$ref` that does not point into the document.
  const std::vector<JsonField>& foreign_refs() const { return foreign_refs_; }

  struct Choice {
    std::string_view keyword;
    JsonField branches;
  };
  /// An `anyOf` or `oneOf` of which no branch has been chosen.
  std::optional<Choice> open_choice() const;
  SchemaSet choose(const Choice& choice, const JsonField& branch) const;

  /// Equal for sets that mean the same because they have the same members.
  std::vector<const Json*> identity() const;

  unsigned types() const;
  /// The values that every `const` and `enum` lists, if there is any such keyword.
  std::optional<std::vector<const Json*>> listed_values() const;
  /// False only if a type, a bound or a length rules `value` out.
  bool may_admit(const Json& value) const;

  std::uint64_t least(std::string_view keyword) const;
  std::optional<std::uint64_t> most(std::string_view keyword) const;
  std::optional<NumberBound> minimum() const { return bound("minimum", "exclusiveMinimum", 1); }
  std::optional<NumberBound> maximum() const { return bound("maximum", "exclusiveMaximum", -1); }

 private:
  struct Document;
  explicit SchemaSet(std::shared_ptr<const Document> document) : document_(std::move(document)) {}

  std::optional<JsonField> target_of(const JsonField& ref) const;
  std::optional<NumberBound> bound(std::string_view inclusive, std::string_view exclusive,
                                   int sign) const;

  std::shared_ptr<const Document> document_;
  std::vector<JsonField> schemas_;
  std::vector<const Json*> chosen_;
  std::vector<JsonField> foreign_refs_;
  bool is_false_ = false;
  bool has_followed_ref_ = false;
};

}  // namespace calrt
