#include "grammar/schema_set.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "grammar/work_meter.h"
#include "json/pointer.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt {
namespace {

constexpr std::size_t kMaxSchemasForOneValue = 256;

long double exact_number(const Json& value) {
  if (value.is_number_unsigned()) return static_cast<long double>(value.get<std::uint64_t>());
  if (value.is_number_integer()) return static_cast<long double>(value.get<std::int64_t>());
  return value.get<double>();
}

/// 4, 7, 2019 or 2020, each for the drafts up to it.
int draft_of(const JsonField& root) {
  const auto uri = root.is_object() ? root.find("$schema") : std::nullopt;
  if (!uri || !uri->is_string()) return 2020;
  const auto names = [&](const char* part) {
    return uri->as_string().find(part) != std::string::npos;
  };
  if (names("draft-03") || names("draft-04")) return 4;
  if (names("draft-0")) return 7;
  return names("2019-09") ? 2019 : 2020;
}

}  // namespace

struct SchemaSet::Document {
  explicit Document(const JsonField& schema) : root(schema), draft(draft_of(schema)) {
    find_bases(root, root);
  }

  void find_bases(const JsonField& value, JsonField base) {
    if (value.is_array()) {
      for (const JsonField& element : value.elements()) find_bases(element, base);
    }
    if (!value.is_object()) return;
    const auto ref = value.find("$ref");
    const auto id = value.find(draft == 4 ? "id" : "$id");
    // Up to draft 7, an id beside a reference counts for nothing.
    if (id && id->is_string() && !id->as_string().empty() && !id->as_string().starts_with('#') &&
        (!ref || draft > 7)) {
      base = value;
    }
    if (ref && &base.value() != &root.value()) bases.emplace(&ref->value(), base);
    for (const auto& member : value.members()) find_bases(member.second, base);
  }

  JsonField root;
  int draft;
  /// What `#` means to each `$ref` that is under an `$id` other than the root's.
  std::map<const Json*, JsonField> bases;
};

SchemaSet::SchemaSet(const JsonField& root) : document_(std::make_shared<const Document>(root)) {}

bool SchemaSet::predates_prefix_items() const { return document_->draft < 2020; }

unsigned JsonTypes::named(std::string_view name) {
  for (const auto& [known, types] :
       std::initializer_list<std::pair<std::string_view, unsigned>>{{"object", kObject},
                                                                    {"array", kArray},
                                                                    {"string", kString},
                                                                    {"integer", kInteger},
                                                                    {"number", kNumber},
                                                                    {"boolean", kBoolean},
                                                                    {"null", kNull}}) {
    if (name == known) return types;
  }
  return 0;
}

unsigned JsonTypes::of(const Json& value) {
  if (!value.is_number()) return named(value.type_name());
  return std::floor(value.get<double>()) == value.get<double>() ? kInteger : kFraction;
}

void SchemaSet::add(const JsonField& schema) {
  WorkMeter::charge(sizeof schema);
  if (schema.is_bool()) {
    is_false_ |= !schema.as_bool();
    return;
  }
  if (!schema.is_object()) schema.fail("a schema must be an object, true or false");
  const auto is_same = [&](const JsonField& other) { return &other.value() == &schema.value(); };
  if (std::ranges::any_of(schemas_, is_same)) return;
  if (schemas_.size() == kMaxSchemasForOneValue) {
    schema.fail(fmt::format("more than {} schemas apply to one value", kMaxSchemasForOneValue),
                ErrorCode::LimitExceeded);
  }
  schemas_.push_back(schema);
  if (const auto ref = schema.find("$ref")) {
    has_followed_ref_ = true;
    const std::optional<JsonField> target = target_of(*ref);
    target ? add(*target) : foreign_refs_.push_back(*ref);
  }
  if (const auto parts = schema.find("allOf")) {
    for (const JsonField& part : parts->elements()) add(part);
  }
}

std::optional<JsonField> SchemaSet::target_of(const JsonField& ref) const {
  const JsonField& root = document_->root;
  std::string_view uri = ref.as_string();
  const auto nested = document_->bases.find(&ref.value());
  if (nested != document_->bases.end() && (uri.empty() || uri == "#" || uri.starts_with("#/"))) {
    // Many schemas give every part an id, and still mean the root's definitions.
    if (const auto target = follow_pointer(nested->second, uri)) return target;
  }
  for (const std::string_view keyword : {"$id", "id"}) {
    const auto id = root.find(keyword);
    if (!id || !id->is_string()) continue;
    const std::string_view base = split(id->as_string(), '#').front();
    if (split(uri, '#').front() == base) uri.remove_prefix(base.size());
  }
  if (uri.empty() || uri == "#") return root;
  if (!uri.starts_with("#/")) return std::nullopt;
  const std::optional<JsonField> target = follow_pointer(root, uri);
  if (!target) ref.fail(fmt::format("the schema has nothing at {}", quote(uri)));
  return target;
}

std::vector<JsonField> SchemaSet::within(const JsonField& schema) const {
  std::vector<JsonField> found{schema};
  const auto keep = [&](const JsonField& part) {
    WorkMeter::charge(0);
    const auto is_same = [&](const JsonField& other) { return &other.value() == &part.value(); };
    if (std::ranges::any_of(schemas_, is_same) && std::ranges::none_of(found, is_same)) {
      found.push_back(part);
    }
  };
  for (std::size_t next = 0; next < found.size(); ++next) {
    if (const auto ref = found[next].find("$ref")) {
      if (const auto target = target_of(*ref)) keep(*target);
    }
    for (const std::string_view keyword : {"allOf", "anyOf", "oneOf"}) {
      if (const auto parts = found[next].find(keyword))
        std::ranges::for_each(parts->elements(), keep);
    }
  }
  return found;
}

std::vector<JsonField> SchemaSet::all(std::string_view keyword) const {
  std::vector<JsonField> values;
  for (const JsonField& schema : schemas_) {
    if (const auto value = schema.find(keyword)) values.push_back(*value);
  }
  return values;
}

std::optional<SchemaSet::Choice> SchemaSet::open_choice() const {
  for (const std::string_view keyword : {"oneOf", "anyOf"}) {
    for (const JsonField& branches : all(keyword)) {
      if (std::ranges::count(chosen_, &branches.value()) == 0) return Choice{keyword, branches};
    }
  }
  return std::nullopt;
}

SchemaSet SchemaSet::choose(const Choice& choice, const JsonField& branch) const {
  SchemaSet narrower = *this;
  narrower.chosen_.push_back(&choice.branches.value());
  narrower.has_followed_ref_ = false;
  narrower.add(branch);
  return narrower;
}

std::vector<const Json*> SchemaSet::identity() const {
  std::vector<const Json*> members = chosen_;
  for (const JsonField& schema : schemas_) {
    // Every reference to a definition is then the same set.
    if (schema.value().size() > 1 || !schema.find("$ref")) members.push_back(&schema.value());
  }
  std::ranges::sort(members);
  return members;
}

unsigned SchemaSet::types() const {
  unsigned common = is_false_ ? 0 : JsonTypes::kAll;
  for (const JsonField& type : all("type")) {
    unsigned listed = 0;
    for (const JsonField& name : type.is_array() ? type.elements() : std::vector{type}) {
      const unsigned named = JsonTypes::named(name.as_string());
      if (named == 0) {
        name.fail(fmt::format(
            "{} is no type; use object, array, string, integer, number, boolean or null",
            quote(name.as_string())));
      }
      listed |= named;
    }
    common &= listed;
  }
  return common;
}

std::optional<std::vector<const Json*>> SchemaSet::listed_values() const {
  std::optional<std::vector<const Json*>> common;
  const auto keep = [&](std::vector<const Json*> listed) {
    if (common) {
      std::erase_if(listed, [&](const Json* value) {
        WorkMeter::charge(common->size());
        return std::ranges::none_of(*common, [&](const Json* kept) { return *kept == *value; });
      });
    }
    common = std::move(listed);
  };
  for (const JsonField& schema : schemas_) {
    // find() would take a null for none.
    if (schema.value().contains("const")) keep({&schema.value().at("const")});
  }
  for (const JsonField& list : all("enum")) {
    std::vector<const Json*> listed;
    for (const JsonField& value : list.elements()) listed.push_back(&value.value());
    keep(std::move(listed));
  }
  return common;
}

bool SchemaSet::may_admit(const Json& value) const {
  if ((types() & JsonTypes::of(value)) == 0) return false;
  if (value.is_string()) {
    const auto length = static_cast<std::uint64_t>(std::ranges::count_if(
        value.get_ref<const std::string&>(), [](char byte) { return !continues_character(byte); }));
    return length >= least("minLength") && length <= most("maxLength").value_or(length);
  }
  if (!value.is_number()) return true;
  const auto is_within = [&](const std::optional<NumberBound>& bound, int sign) {
    const long double margin = bound ? sign * (exact_number(value) - bound->value) : 1;
    return margin > 0 || (margin == 0 && !bound->is_exclusive);
  };
  return is_within(minimum(), 1) && is_within(maximum(), -1);
}

std::uint64_t SchemaSet::least(std::string_view keyword) const {
  std::uint64_t count = 0;
  for (const JsonField& value : all(keyword)) count = std::max(count, value.as_uint64());
  return count;
}

std::optional<std::uint64_t> SchemaSet::most(std::string_view keyword) const {
  std::optional<std::uint64_t> count;
  for (const JsonField& value : all(keyword)) {
    count = std::min(count.value_or(value.as_uint64()), value.as_uint64());
  }
  return count;
}

std::optional<NumberBound> SchemaSet::bound(std::string_view inclusive, std::string_view exclusive,
                                            int sign) const {
  std::optional<NumberBound> tightest;
  const auto tighten = [&](const JsonField& field, bool is_exclusive) {
    field.as_number();
    const long double value = exact_number(field.value());
    const long double gain = tightest ? sign * (value - tightest->value) : 1;
    if (gain > 0 || (gain == 0 && is_exclusive)) tightest = {value, is_exclusive};
  };
  for (const JsonField& schema : schemas_) {
    const auto apart = schema.find(exclusive);
    // In draft 4 the exclusive keyword is a flag on the other.
    const bool is_flag = apart && apart->is_bool();
    if (const auto value = schema.find(inclusive)) tighten(*value, is_flag && apart->as_bool());
    if (apart && !is_flag) tighten(*apart, true);
  }
  return tightest;
}

}  // namespace calrt
