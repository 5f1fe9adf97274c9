// How a SchemaRewriter rewrites each of JSON's types.
#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <unordered_set>

#include <fmt/format.h>

#include "grammar/compiler.h"
#include "grammar/regex_text.h"
#include "grammar/schema_rewriter.h"
#include "grammar/string_rules.h"

namespace calrt {
namespace {

/// No reply has this many characters, items or properties, so a larger maximum is none.
constexpr std::uint64_t kLargestCount = 1'000'000'000;
/// XGrammar's bounds must fit 64 bits. A number beyond this is not written where there is one.
constexpr long double kLargestBound = 9e18L;

std::uint64_t least_count(const SchemaSet& set, std::string_view keyword) {
  for (const JsonField& count : set.all(keyword)) count.as_uint64(0, kLargestCount);
  return set.least(keyword);
}

std::optional<std::uint64_t> most_count(const SchemaSet& set, std::string_view keyword) {
  const auto count = set.most(keyword);
  return count > kLargestCount ? std::nullopt : count;
}

/// One schema's own `prefixItems` and `items`, in the words of any draft.
std::pair<std::vector<JsonField>, std::optional<JsonField>> item_schemas(const SchemaSet& set,
                                                                         const JsonField& schema) {
  const auto items = schema.find("items");
  if (items && items->is_array()) return {items->elements(), schema.find("additionalItems")};
  const bool is_all_items = items && set.predates_prefix_items();
  const auto prefix = is_all_items ? std::nullopt : schema.find("prefixItems");
  return {prefix ? prefix->elements() : std::vector<JsonField>(), items};
}

/// The nearest number within a lower (`sign` 1) or upper (-1) bound that has at most six decimals,
/// and is still within it when read as a double.
double nearest_written(const NumberBound& bound, int sign) {
  constexpr double kMillion = 1e6;
  // From here on, doubles are more than a millionth apart.
  constexpr long double kCoarse = 0x1p33L;
  const long double value = std::clamp(bound.value, -kLargestBound, kLargestBound);
  const auto is_within = [&](double number) {
    return number == value ? !bound.is_exclusive : sign * (number - value) > 0;
  };
  if (std::abs(value) >= kCoarse) {
    const auto near = static_cast<double>(value);
    return is_within(near) ? near : std::nextafter(near, sign * std::numeric_limits<double>::max());
  }
  const auto written = [&](long long millionths) {
    return static_cast<double>(millionths) / kMillion;
  };
  const long long near = std::llround(value * kMillion);
  return written(is_within(written(near)) ? near : near + sign);
}

}  // namespace

Json SchemaRewriter::rewrite_object(const SchemaSet& set) {
  report_all(set, {"dependencies", "dependentRequired", "dependentSchemas"});
  std::vector<std::string> names;
  std::unordered_set<std::string_view> seen;
  std::unordered_set<std::string_view> required;
  for (const JsonField& properties : set.all("properties")) {
    for (const auto& [name, schema] : properties.members()) {
      if (seen.insert(name).second) names.emplace_back(name);
    }
  }
  for (const JsonField& list : set.all("required")) {
    // Draft 3 has a flag on the property itself.
    if (list.is_bool()) continue;
    for (const JsonField& name : list.elements()) {
      required.insert(name.as_string());
      if (seen.insert(name.as_string()).second) names.push_back(name.as_string());
    }
  }

  Json object = {{"type", "object"}, {"properties", Json::object()}, {"required", Json::array()}};
  for (const std::string& name : names) {
    WorkMeter::charge(names.size());
    Json value = rewrite(schemas_of_property(set, name));
    if (value == false && required.contains(name)) return false;
    if (value == false) continue;
    object["properties"][name] = std::move(value);
    if (required.contains(name)) object["required"].push_back(name);
  }
  if (!names.empty()) report_all(set, {"propertyNames"}, " on properties that have a name");
  add_other_properties(set, names, object);

  const bool is_open = object.contains("additionalProperties");
  const std::uint64_t least = least_count(set, "minProperties");
  const auto most = most_count(set, "maxProperties");
  if (std::max<std::uint64_t>(least, required.size()) > most.value_or(kLargestCount)) return false;
  if (!is_open && least > object["properties"].size()) return false;
  if (least > required.size()) {
    object["minProperties"] = least;
    if (is_open && least > required.size() + 1) {
      report_all(set, {"minProperties"}, " where a key could be written twice");
    }
  }
  if (most) object["maxProperties"] = *most;
  return object;
}

SchemaSet SchemaRewriter::schemas_of_property(const SchemaSet& set, const std::string& name) {
  SchemaSet result = set.fresh();
  for (const JsonField& schema : set.schemas()) {
    const auto properties = schema.find("properties");
    const auto named = properties ? properties->find(name) : std::nullopt;
    bool is_covered = named.has_value();
    if (named) result.add(*named);
    if (const auto patterns = schema.find("patternProperties")) {
      for (const auto& [pattern, value] : patterns->members()) {
        const auto compiled = compiled_pattern(std::string(pattern), *patterns);
        if (!compiled || !matches_whole(compiled, name)) continue;
        is_covered = true;
        result.add(value);
      }
    }
    if (const auto others = schema.find("additionalProperties"); others && !is_covered) {
      result.add(*others);
    }
    if (const auto others = schema.find("unevaluatedProperties"); others && !is_covered) {
      const auto has_it = [&](const JsonField& part) {
        const auto listed = part.find("properties");
        return listed && listed->find(name);
      };
      if (std::ranges::none_of(set.within(schema), has_it)) result.add(*others);
    }
  }
  return result;
}

void SchemaRewriter::add_other_properties(const SchemaSet& set,
                                          const std::vector<std::string>& names, Json& object) {
  // The values of keys that have no name, apart from those of `schema`'s own patterns.
  const auto others_beside = [&](const JsonField* schema) {
    SchemaSet others = set.fresh();
    for (const JsonField& each : set.schemas()) {
      for (const std::string_view keyword : {"additionalProperties", "unevaluatedProperties"}) {
        const auto value = each.find(keyword);
        if (value && &each != schema) others.add(*value);
      }
    }
    return others;
  };

  // With patterns, every other key matches one of them.
  std::vector<std::pair<Json, Json>> keys_and_values;
  for (const JsonField& schema : set.schemas()) {
    const auto patterns = schema.find("patternProperties");
    if (!patterns) continue;
    for (const auto& [pattern, value] : patterns->members()) {
      const auto compiled = compiled_pattern(std::string(pattern), *patterns);
      const auto is_matched = [&](const std::string& name) {
        return matches_whole(compiled, name);
      };
      if (!keys_and_values.empty() || (compiled && std::ranges::any_of(names, is_matched))) {
        report(*patterns, " where a key may match two patterns, or a pattern and a name");
      }
      SchemaSet values = others_beside(&schema);
      values.add(value);
      keys_and_values.emplace_back(
          compiled ? string_matching(whole_text_regex(pattern, PatternUse::Writing))
                   : hole(string_other_than(names), "string"),
          rewrite(values));
    }
  }
  if (!keys_and_values.empty()) {
    report_all(set, {"propertyNames"}, " beside patternProperties");
  } else if (!options_.strict || set.has("additionalProperties") || names.empty()) {
    SchemaSet keys = set.fresh();
    for (const JsonField& schema : set.all("propertyNames")) keys.add(schema);
    const bool has_key_schema = names.empty() && set.has("propertyNames");
    Json value = rewrite(others_beside(nullptr));
    if (value == false) return;
    if (has_key_schema) report_unread(keys);
    if (has_key_schema && keys.open_choice()) report_all(set, {"propertyNames"}, " with choices");
    const auto listed = has_key_schema ? keys.listed_values() : std::nullopt;
    const auto is_string = [](const Json* each) { return each->is_string(); };
    if ((keys.types() & JsonTypes::kString) == 0) return;
    if (listed && !std::ranges::all_of(*listed, is_string)) return;
    keys_and_values.emplace_back(listed           ? rewrite_values(keys, *listed)
                                 : has_key_schema ? rewrite_string(keys)
                                                  : hole(string_other_than(names), "string"),
                                 std::move(value));
  }

  std::vector<Json> keys;
  std::vector<Json> values;
  for (auto& [key, value] : keys_and_values) {
    if (key == false || value == false) continue;
    keys.push_back(std::move(key));
    values.push_back(std::move(value));
  }
  if (keys.empty()) return;
  object["propertyNames"] = any_of_schemas(std::move(keys));
  object["additionalProperties"] = any_of_schemas(std::move(values));
}

Json SchemaRewriter::rewrite_array(const SchemaSet& set) {
  const std::uint64_t least = least_count(set, "minItems");
  auto most = most_count(set, "maxItems");
  std::size_t positions = 0;
  for (const JsonField& schema : set.schemas()) {
    positions = std::max(positions, item_schemas(set, schema).first.size());
  }

  // The position after the last of `prefixItems` stands for all the rest.
  Json array = {{"type", "array"}, {"prefixItems", Json::array()}};
  for (std::size_t position = 0; position <= positions && position != most; ++position) {
    SchemaSet items = set.fresh();
    for (const JsonField& schema : set.schemas()) {
      const auto [prefix, rest] = item_schemas(set, schema);
      WorkMeter::charge(prefix.size());
      if (position < prefix.size()) {
        items.add(prefix[position]);
      } else if (rest) {
        items.add(*rest);
      }
      const auto evaluates_it = [&](const JsonField& part) {
        const auto [first, others] = item_schemas(set, part);
        return position < first.size() || others.has_value();
      };
      const auto unevaluated = schema.find("unevaluatedItems");
      if (unevaluated && std::ranges::none_of(set.within(schema), evaluates_it)) {
        items.add(*unevaluated);
      }
    }
    Json item = rewrite(items);
    if (item == false) {
      most = position;
      break;
    }
    position < positions ? array["prefixItems"].push_back(std::move(item))
                         : void(array["items"] = std::move(item));
  }
  if (least > most.value_or(least)) return false;
  array["minItems"] = least;
  if (most) array["maxItems"] = *most;

  report_all(set, {"contains"});
  for (const JsonField& unique : set.all("uniqueItems")) {
    if (unique.as_bool() && most.value_or(2) > 1) report(unique);
  }
  return array;
}

Json SchemaRewriter::rewrite_string(const SchemaSet& set) {
  const std::uint64_t least = least_count(set, "minLength");
  const auto most = most_count(set, "maxLength");
  if (least > most.value_or(least)) return false;

  // One pattern, format or length can be enforced, and the first of them is.
  constexpr std::string_view kWhy = " beside a pattern or a format";
  std::optional<Json> result;
  for (const JsonField& pattern : set.all("pattern")) {
    if (result) {
      report(pattern, kWhy);
    } else if (compiled_pattern(pattern.as_string(), pattern)) {
      result = string_matching(whole_text_regex(pattern.as_string(), PatternUse::Writing));
    }
  }
  for (const JsonField& format : set.all("format")) {
    const std::string& name = format.as_string();
    if (!is_standard_format(name)) continue;
    if (result) {
      report(format, kWhy);
    } else if (const auto regex = regex_of_format(name)) {
      result = string_matching(*regex);
    } else {
      report(format);
    }
  }
  if (!result && least == 0 && !most) return {{"type", "string"}};
  if (!result) {
    result = hole(string_of_length(least, most), "string");
    (*result)["regex"] =
        fmt::format(R"([\s\S]{{{},{}}})", least, most ? std::to_string(*most) : "");
    return std::move(*result);
  }
  // pydantic gives each URL a minLength of 1, which says nothing that its format does not.
  const auto may_be_empty = [&] {
    const std::string& regex = result->at("regex").get_ref<const std::string&>();
    return matches_whole(compile_ebnf("root ::= " + ebnf_of_regex(regex)), "");
  };
  if (least > 1 || (least == 1 && may_be_empty())) report_all(set, {"minLength"}, kWhy);
  if (most) report_all(set, {"maxLength"}, kWhy);
  return std::move(*result);
}

Json SchemaRewriter::string_matching(const std::string& regex) {
  Json result = hole(ebnf_of_regex(regex, StringSpelling::Escaped, R"("\"")"), "string");
  result["regex"] = regex;
  return result;
}

std::shared_ptr<const ByteGrammar> SchemaRewriter::compiled_pattern(const std::string& pattern,
                                                                    const JsonField& keyword) {
  const auto [entry, is_new] = patterns_.emplace(pattern, nullptr);
  if (!is_new && entry->second) return entry->second;
  try {
    return entry->second = compile_ebnf(
               "root ::= " + ebnf_of_regex(whole_text_regex(pattern, PatternUse::Testing)));
  } catch (const Error& error) {
    if (error.code() != ErrorCode::BadInput && error.code() != ErrorCode::Unsupported) throw;
    report(keyword, fmt::format(" ({})", error.what()));
    return nullptr;
  }
}

Json SchemaRewriter::rewrite_number(const SchemaSet& set, bool is_integer) {
  constexpr std::int64_t kLargestFactor = 1024;
  constexpr long double kWidestRangeOfMultiples = 9'999;
  std::int64_t factor = 1;
  for (const JsonField& field : set.all("multipleOf")) {
    const double value = field.as_number();
    if (!(value > 0)) field.fail("must be above 0");
    const bool is_whole = std::floor(value) == value && value <= kLargestFactor;
    if (is_whole) {
      factor = std::min(std::lcm(factor, static_cast<std::int64_t>(value)), kLargestFactor + 1);
    }
    is_integer |= is_whole;
    if (!is_whole) report(field, " unless it is a whole number up to 1024");
  }

  Json number = {{"type", is_integer ? "integer" : "number"}};
  auto low = set.minimum();
  auto high = set.maximum();
  if (is_integer) {
    if (low) low = {low->is_exclusive ? std::floor(low->value) + 1 : std::ceil(low->value)};
    if (high) high = {high->is_exclusive ? std::ceil(high->value) - 1 : std::floor(high->value)};
  }
  if ((low && low->value > kLargestBound) || (high && high->value < -kLargestBound)) return false;
  if (low && high &&
      (low->value > high->value ||
       (low->value == high->value && (low->is_exclusive || high->is_exclusive)))) {
    return false;
  }
  const auto written = [&](const NumberBound& bound, int sign) {
    const long double value = std::clamp(bound.value, -kLargestBound, kLargestBound);
    return is_integer ? Json(static_cast<std::int64_t>(value)) : Json(nearest_written(bound, sign));
  };
  if (low && high && written(*low, 1) > written(*high, -1)) {
    report_all(set, {"minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"},
               " where no double with at most six decimals is in the range");
    return number;
  }
  if (low) number["minimum"] = written(*low, 1);
  if (high) number["maximum"] = written(*high, -1);

  if (factor == 1) return number;
  const bool is_narrow = low && high && high->value - low->value < kWidestRangeOfMultiples;
  if (factor > kLargestFactor || ((low || high) && !is_narrow)) {
    report_all(set, {"multipleOf"}, " with one bound, or with two that are 10,000 apart");
    return number;
  }
  const auto step = static_cast<long double>(factor);
  if (is_narrow && std::ceil(low->value / step) * step > high->value) return false;
  number["multipleOf"] = factor;
  return number;
}

}  // namespace calrt
