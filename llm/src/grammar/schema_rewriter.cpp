// References, choices, lists of values and holes.
#include "grammar/schema_rewriter.h"

#include <algorithm>

#include "grammar/compiler.h"
#include "grammar/regex_text.h"
#include "grammar/spaced_json.h"
#include "grammar/string_rules.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kMaxRewrittenSchemas = 20'000;
constexpr std::size_t kMaxRewritingDepth = 256;
constexpr std::size_t kMaxSchemaWarnings = 16;
constexpr int kDeepestDisjointness = 8;
constexpr std::string_view kDefinitionPrefix = "#/$defs/";

/// Where no type is named, a value is of those that the keywords speak of.
unsigned types_spoken_of(const SchemaSet& set) {
  const auto speaks = [&](std::initializer_list<std::string_view> keywords, unsigned types) {
    return std::ranges::any_of(keywords, [&](auto each) { return set.has(each); }) ? types : 0;
  };
  return speaks({"properties", "required", "additionalProperties", "patternProperties",
                 "propertyNames", "unevaluatedProperties", "minProperties", "maxProperties",
                 "dependencies", "dependentRequired", "dependentSchemas"},
                JsonTypes::kObject) |
         speaks({"items", "prefixItems", "unevaluatedItems", "minItems", "maxItems", "uniqueItems",
                 "contains"},
                JsonTypes::kArray) |
         speaks({"pattern", "format", "minLength", "maxLength"}, JsonTypes::kString) |
         speaks({"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
                JsonTypes::kNumber);
}

}  // namespace

Json any_of_schemas(std::vector<Json> choices) {
  std::erase(choices, Json(false));
  if (choices.size() > 1) return {{"anyOf", std::move(choices)}};
  return choices.empty() ? Json(false) : std::move(choices.front());
}

SchemaRewriter::SchemaRewriter(const JsonField& root, const SchemaOptions& options,
                               std::vector<std::string>& warnings)
    : options_(options), warnings_(warnings) {
  const std::string text = dump_json(root.value());
  std::size_t number = std::hash<std::string>()(text);
  do {
    hole_prefix_ = fmt::format("hole{}x", number++);
  } while (text.find(hole_prefix_) != std::string::npos);
}

Json SchemaRewriter::rewrite(const SchemaSet& set) {
  if (set.is_false()) return false;
  report_unread(set);
  if (!set.has_followed_ref()) return rewrite_in_place(set);
  const auto [entry, is_new] = definition_of_.emplace(set.identity(), definitions_.size());
  const std::size_t index = entry->second;
  if (is_new) {
    definitions_.emplace_back();
    Json definition = rewrite_in_place(set);
    definitions_[index] = std::move(definition);
  }
  if (definitions_[index] == false) return false;
  return reference_to(index);
}

Json SchemaRewriter::reference_to(std::size_t definition) {
  return {{"$ref", fmt::format("{}{}", kDefinitionPrefix, definition)}};
}

void SchemaRewriter::report_unread(const SchemaSet& set) {
  for (const JsonField& ref : set.foreign_refs()) report(ref, " unless it starts with #/");
  report_all(set, {"not", "if", "$dynamicRef", "$recursiveRef"});
}

Json SchemaRewriter::rewrite_in_place(const SchemaSet& set) {
  if (++rewritten_ > kMaxRewrittenSchemas || depth_ == kMaxRewritingDepth) {
    fail(ErrorCode::LimitExceeded,
         "{} has more than {} parts, or {} levels, once its references and choices are written "
         "out; make it simpler",
         options_.source, kMaxRewrittenSchemas, kMaxRewritingDepth);
  }
  ++depth_;
  Json result;
  if (const auto choice = set.open_choice()) {
    result = rewrite_choice(set, *choice);
  } else if (const auto values = set.listed_values()) {
    result = rewrite_values(set, *values);
  } else if (const unsigned types = set.has("type") ? set.types() : types_spoken_of(set);
             types == 0 && !set.has("type")) {
    result = Json::object();
  } else {
    std::vector<Json> choices;
    if (types & JsonTypes::kObject) choices.push_back(rewrite_object(set));
    if (types & JsonTypes::kArray) choices.push_back(rewrite_array(set));
    if (types & JsonTypes::kString) choices.push_back(rewrite_string(set));
    if (types & JsonTypes::kInteger) {
      choices.push_back(rewrite_number(set, (types & JsonTypes::kFraction) == 0));
    }
    if (types & JsonTypes::kBoolean) choices.push_back({{"type", "boolean"}});
    if (types & JsonTypes::kNull) choices.push_back({{"type", "null"}});
    result = any_of_schemas(std::move(choices));
  }
  --depth_;
  return result;
}

Json SchemaRewriter::rewrite_choice(const SchemaSet& set, const SchemaSet::Choice& choice) {
  std::vector<SchemaSet> branches;
  std::vector<Json> choices;
  for (const JsonField& branch : choice.branches.elements()) {
    branches.push_back(set.choose(choice, branch));
    choices.push_back(rewrite(branches.back()));
  }
  bool overlaps = false;
  for (std::size_t one = 0; choice.keyword == "oneOf" && one < choices.size(); ++one) {
    for (std::size_t other = 0; other < choices.size() && !overlaps; ++other) {
      overlaps = one != other && !rules_out(choices[one], branches[other], 0);
    }
  }
  if (overlaps) report(choice.branches, " where a value may match two of its choices");
  return any_of_schemas(std::move(choices));
}

Json SchemaRewriter::rewrite_values(const SchemaSet& set, const std::vector<const Json*>& values) {
  std::vector<std::shared_ptr<const ByteGrammar>> patterns;
  for (const JsonField& pattern : set.all("pattern")) {
    if (auto compiled = compiled_pattern(pattern.as_string(), pattern))
      patterns.push_back(compiled);
  }
  Json kept = Json::array();
  std::string rule;
  unsigned types = 0;
  for (const Json* value : values) {
    const auto is_matched = [&](const auto& pattern) {
      return !value->is_string() || matches_whole(pattern, value->get_ref<const std::string&>());
    };
    if (!set.may_admit(*value) || !std::ranges::all_of(patterns, is_matched)) continue;
    kept.push_back(*value);
    types |= JsonTypes::of(*value);
    rule += (rule.empty() ? "" : " | ") + dump_json(dump_spaced_json(*value));
  }
  if (kept.empty()) return false;
  constexpr std::string_view kWhy = " beside enum or const";
  for (const JsonField& format : set.all("format")) {
    if ((types & JsonTypes::kString) == 0 || !is_standard_format(format.as_string())) continue;
    // A format's expression may leave valid strings out, so it cannot be used to drop values.
    const auto regex = regex_of_format(format.as_string());
    const auto compiled = regex ? compile_ebnf("root ::= " + ebnf_of_regex(*regex)) : nullptr;
    const auto has_format = [&](const Json& value) {
      return !value.is_string() || matches_whole(compiled, value.get_ref<const std::string&>());
    };
    if (!compiled || !std::all_of(kept.begin(), kept.end(), has_format)) report(format, kWhy);
  }
  if (types & JsonTypes::kNumber) report_all(set, {"multipleOf"}, kWhy);
  if (types & JsonTypes::kObject) {
    report_all(set,
               {"properties", "required", "additionalProperties", "patternProperties",
                "propertyNames", "unevaluatedProperties", "minProperties", "maxProperties",
                "dependencies", "dependentRequired", "dependentSchemas"},
               kWhy);
  }
  if (types & JsonTypes::kArray) {
    report_all(set,
               {"items", "prefixItems", "unevaluatedItems", "minItems", "maxItems", "uniqueItems",
                "contains"},
               kWhy);
  }
  // XGrammar would write 0.1 with seventeen digits.
  Json result = hole(std::move(rule), {});
  result["values"] = std::move(kept);
  return result;
}

bool SchemaRewriter::rules_out(const Json& rewritten, const SchemaSet& other, int depth) {
  WorkMeter::charge(sizeof other);
  const Json& schema = resolve(rewritten);
  if (schema == false || other.types() == 0) return true;
  if (!schema.is_object() || depth == kDeepestDisjointness) return false;
  if (schema.contains("anyOf")) {
    return std::ranges::all_of(schema["anyOf"],
                               [&](const Json& each) { return rules_out(each, other, depth + 1); });
  }
  if (schema.contains("values")) {
    const auto listed = other.listed_values();
    return std::ranges::none_of(schema["values"], [&](const Json& value) {
      // Objects that differ only in their order are equal.
      const auto may_equal = [&](const Json* each) {
        return value.is_structured() || *each == value;
      };
      return other.may_admit(value) && (!listed || std::ranges::any_of(*listed, may_equal));
    });
  }
  if (!schema.contains("type")) return false;
  const unsigned types = JsonTypes::named(schema["type"].get_ref<const std::string&>());
  if ((types & other.types()) == 0) return true;
  if (types != JsonTypes::kObject) return false;

  const Json& properties = schema["properties"];
  for (const JsonField& names : other.all("required")) {
    if (!names.is_array() || schema.contains("additionalProperties")) continue;
    for (const JsonField& name : names.elements()) {
      if (!properties.contains(name.as_string())) return true;
    }
  }
  return std::ranges::any_of(schema["required"], [&](const Json& name) {
    const auto& key = name.get_ref<const std::string&>();
    return rules_out(properties[key], schemas_of_property(other, key), depth + 1);
  });
}

const Json& SchemaRewriter::resolve(const Json& rewritten) const {
  if (!rewritten.is_object() || !rewritten.contains("$ref")) return rewritten;
  const auto& ref = rewritten["$ref"].get_ref<const std::string&>();
  return definitions_[std::stoul(ref.substr(kDefinitionPrefix.size()))];
}

Json SchemaRewriter::hole(std::string rule, std::string_view type) {
  const std::size_t index = holes_.emplace(std::move(rule), holes_.size()).first->second;
  Json schema = {{"const", fmt::format("{}{}", hole_prefix_, index)}};
  if (!type.empty()) schema["type"] = type;
  return schema;
}

std::string SchemaRewriter::ebnf_of(Json rewritten, bool has_spaces) const {
  if (rewritten == false) {
    fail(ErrorCode::BadInput, "{} allows no value: its keywords contradict each other",
         options_.source);
  }
  for (std::size_t index = 0; index < definitions_.size(); ++index) {
    const Json& definition = definitions_[index];
    // One that turned out to be false may have been referred to from within.
    rewritten["$defs"][std::to_string(index)] =
        definition == false ? Json{{"const", hole_prefix_ + "_none"}} : definition;
  }
  std::string printed;
  try {
    printed = ebnf_of_schema(dump_json(rewritten), has_spaces);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::BadInput) throw;
    fail(ErrorCode::BadInput, "{}: {}", options_.source, error.what());
  }

  const std::string opening = R"("\")" + hole_prefix_;
  constexpr std::string_view kClosing = R"(\"")";
  std::string ebnf;
  std::set<std::string_view> used;
  for (const std::string_view line : split(printed, '\n')) {
    if (line.starts_with(fmt::format("{} ::=", kEscapeRule))) continue;
    std::size_t done = 0;
    for (std::size_t at = 0; (at = line.find(opening, done)) != std::string_view::npos;) {
      const std::size_t name = at + opening.size();
      const std::size_t end = line.find(kClosing, name);
      ebnf += fmt::format("{}calrt_hole{}", line.substr(done, at - done),
                          line.substr(name, end - name));
      used.insert(line.substr(name, end - name));
      done = end + kClosing.size();
    }
    ebnf += fmt::format("{}\n", line.substr(done));
  }
  for (const auto& [rule, index] : holes_) {
    if (used.contains(std::to_string(index)))
      ebnf += fmt::format("calrt_hole{} ::= {}\n", index, rule);
  }
  ebnf += "calrt_hole_none ::= [^\\x00-\\U0010ffff]";
  return ebnf += shared_string_rules();
}

void SchemaRewriter::report_all(const SchemaSet& set,
                                std::initializer_list<std::string_view> keywords,
                                std::string_view why) {
  for (const std::string_view keyword : keywords) {
    for (const JsonField& field : set.all(keyword)) report(field, why);
  }
}

void SchemaRewriter::report(const JsonField& keyword, std::string_view why) {
  if (options_.strict) {
    keyword.fail(fmt::format("cannot be enforced{}; take it out, or do without strict", why),
                 ErrorCode::Unsupported);
  }
  if (reported_.size() < kMaxSchemaWarnings && reported_.insert(&keyword.value()).second) {
    warnings_.push_back(fmt::format("{}: {}: is not enforced{}, so a reply may break it",
                                    options_.source, printable(keyword.path()), why));
  }
}

}  // namespace calrt
