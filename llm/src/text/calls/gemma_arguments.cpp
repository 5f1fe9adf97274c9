#include "text/calls/gemma_arguments.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "json/json.h"
#include "support/log.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"

namespace calrt {
namespace {

/// References may run in a circle, or multiply.
constexpr int kMaxGemmaDepth = 8;
constexpr std::size_t kMaxGemmaSchemas = 4096;
/// What a part adds to a constraint's size, beside its text.
constexpr std::size_t kLeastBytesOfGemmaPart = 8;
/// Of lists and objects in a value that no schema describes.
constexpr int kFreeGemmaDepth = 2;

/// Keywords that limit a value, by how they are enforced here. Any other is an annotation.
constexpr std::string_view kNumberKeywords[] = {"minimum", "maximum", "exclusiveMinimum",
                                                "exclusiveMaximum", "multipleOf"};
constexpr std::string_view kShapeKeywords[] = {
    "$ref",  "anyOf",    "const",   "enum", "properties", "required", "additionalProperties",
    "items", "minItems", "maxItems"};
constexpr std::string_view kUnenforcedKeywords[] = {"allOf",
                                                    "oneOf",
                                                    "not",
                                                    "if",
                                                    "pattern",
                                                    "format",
                                                    "minLength",
                                                    "maxLength",
                                                    "prefixItems",
                                                    "contains",
                                                    "uniqueItems",
                                                    "unevaluatedItems",
                                                    "patternProperties",
                                                    "propertyNames",
                                                    "minProperties",
                                                    "maxProperties",
                                                    "dependencies",
                                                    "dependentRequired",
                                                    "dependentSchemas",
                                                    "unevaluatedProperties",
                                                    "$dynamicRef",
                                                    "$recursiveRef"};

Constraint gemma_string() {
  const Constraint mark = Constraint::literal(std::string(kGemmaQuote));
  return Constraint::sequence({mark, Constraint::free_text({std::string(kGemmaQuote)}), mark});
}

Constraint gemma_list(const char* open, const Constraint& item, const char* close,
                      std::uint32_t min = 0, std::optional<std::uint32_t> max = {}) {
  if (max == 0U) return Constraint::literal(std::string(open) + close);
  const Constraint more =
      Constraint::repeat(Constraint::sequence({Constraint::literal(","), item}),
                         std::max(min, 1U) - 1, max ? std::optional(*max - 1) : std::nullopt);
  const Constraint items = Constraint::sequence({item, more});
  return Constraint::sequence({Constraint::literal(open),
                               min > 0 ? items : Constraint::repeat(items, 0, 1),
                               Constraint::literal(close)});
}

Constraint gemma_map(const Constraint& value) {
  return gemma_list("{", Constraint::sequence({Constraint::regex("[A-Za-z0-9_-]+:"), value}), "}");
}

Constraint any_gemma_value(int depth = kFreeGemmaDepth) {
  const Constraint scalar = Constraint::one_of(
      {gemma_string(), Constraint::regex(R"(true|false|null|-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?)")});
  if (depth == 0) return scalar;
  const Constraint inner = any_gemma_value(depth - 1);
  return Constraint::one_of({scalar, gemma_list("[", inner, "]"), gemma_map(inner)});
}

/// A number, a boolean or null is spelled as in JSON, so only the rest is built here.
class GemmaSchemaReader {
 public:
  GemmaSchemaReader(JsonField root, SchemaOptions options)
      : root_(root), options_(std::move(options)) {}

  Constraint read(const JsonField& schema, int depth) {
    if (++schema_count_ > kMaxGemmaSchemas) {
      root_.fail(fmt::format("it has over {} schemas, with references followed", kMaxGemmaSchemas),
                 ErrorCode::LimitExceeded);
    }
    if (schema.is_bool()) return schema.as_bool() ? any_gemma_value() : give_up(schema);
    if (depth > kMaxGemmaDepth) return give_up(schema);
    for (const std::string_view keyword : kUnenforcedKeywords) {
      if (const auto field = schema.find(keyword)) report(*field);
    }
    for (const std::string_view keyword : {"$ref", "anyOf", "const", "enum"}) {
      if (schema.value().contains(keyword)) return read_choices(schema, keyword, depth);
    }
    std::vector<Constraint> choices;
    for (const std::string& type : types_of(schema))
      choices.push_back(read_as(type, schema, depth));
    if (!choices.empty()) return Constraint::one_of(std::move(choices));
    report_all_but("", schema);
    return any_gemma_value();
  }

 private:
  static std::vector<std::string> types_of(const JsonField& schema) {
    std::vector<std::string> types;
    if (const auto type = schema.find("type")) {
      for (const JsonField& each : type->is_array() ? type->elements() : std::vector{*type}) {
        types.push_back(each.as_string());
      }
    }
    return types;
  }

  Constraint read_choices(const JsonField& schema, std::string_view keyword, int depth) {
    report_all_but(keyword, schema);
    if (keyword == "$ref" || keyword == "anyOf") {
      // Every call's arguments have a type, which the choices of any real schema share.
      if (const auto type = schema.find("type"); type && depth > 0) report(*type);
    }
    if (keyword == "$ref") return read_reference(schema.at(keyword), depth);
    std::vector<Constraint> choices;
    if (keyword == "const") {
      const auto value = schema.find(keyword);
      return value ? constant(*value) : Constraint::literal("null");
    }
    for (const JsonField& each : schema.at(keyword).elements()) {
      choices.push_back(keyword == "enum" ? constant(each) : read(each, depth + 1));
    }
    if (choices.empty()) schema.at(keyword).fail("the list is empty");
    return Constraint::one_of(std::move(choices));
  }

  Constraint read_reference(const JsonField& reference, int depth) {
    std::string_view path = reference.as_string();
    if (!path.starts_with("#/")) return give_up(reference);
    JsonField target = root_;
    for (std::size_t slash = 1; slash != path.npos;) {
      path.remove_prefix(slash + 1);
      slash = path.find('/');
      target = target.at(path.substr(0, slash));
    }
    return read(target, depth + 1);
  }

  Constraint constant(const JsonField& value) {
    if (value.is_array() || value.is_object()) return give_up(value);
    count_part(value.is_string() ? value.as_string().size() : 1);
    if (!value.is_string()) return Constraint::literal(dump_json(value.value()));
    if (value.as_string().find(kGemmaQuote) != std::string::npos) return give_up(value);
    return Constraint::literal(fmt::format("{0}{1}{0}", kGemmaQuote, value.as_string()));
  }

  Constraint read_as(const std::string& type, const JsonField& schema, int depth) {
    if (type == "string") return gemma_string();
    if (type == "object") return read_object(schema, depth);
    if (type == "array") {
      const auto items = schema.find("items");
      const auto min = schema.find("minItems");
      const auto max = schema.find("maxItems");
      const std::uint32_t fewest = min ? min->as_uint32() : 0;
      return gemma_list("[", items ? read(*items, depth + 1) : any_gemma_value(), "]", fewest,
                        max ? std::optional(max->as_uint32(fewest)) : std::nullopt);
    }
    Json scalar{{"type", type}};
    for (const std::string_view keyword : kNumberKeywords) {
      if (const auto field = schema.find(keyword)) scalar[keyword] = field->value();
    }
    return Constraint::json_schema(dump_json(scalar), options_);
  }

  Constraint read_object(const JsonField& schema, int depth) {
    // Gemma's template sorts the keys, so that is the order which the model knows.
    std::map<std::string_view, Constraint> values;
    const auto properties = schema.find("properties");
    if (properties) {
      for (const auto& [key, value] : properties->members()) {
        if (!is_bare_name(key, ArgumentStyle::Gemma))
          value.fail("a call cannot spell this key", ErrorCode::Unsupported);
        values.emplace(key, read(value, depth + 1));
      }
    }
    std::set<std::string_view> required;
    if (const auto names = schema.find("required")) {
      for (const JsonField& name : names->elements()) {
        if (!values.contains(name.as_string())) report(name);
        required.insert(name.as_string());
      }
    }
    const auto others = schema.find("additionalProperties");
    if (values.empty() && (!others || others->value() != false)) {
      return gemma_map(others ? read(*others, depth + 1) : any_gemma_value());
    }
    return Constraint::sequence(
        {Constraint::literal("{"), members_of(values, required), Constraint::literal("}")});
  }

  /// One choice for each member that can come first, since only that has no comma.
  Constraint members_of(const std::map<std::string_view, Constraint>& values,
                        const std::set<std::string_view>& required) {
    std::vector<Constraint> choices;
    for (auto first = values.begin(); first != values.end(); ++first) {
      std::vector<Constraint> members;
      for (auto each = first; each != values.end(); ++each) {
        count_part(each->first.size() + 2 * kLeastBytesOfGemmaPart);
        const Constraint member = Constraint::sequence(
            {Constraint::literal(fmt::format("{}{}:", each == first ? "" : ",", each->first)),
             each->second});
        const bool is_there = each == first || required.contains(each->first);
        members.push_back(is_there ? member : Constraint::repeat(member, 0, 1));
      }
      choices.push_back(Constraint::sequence(std::move(members)));
      if (required.contains(first->first)) return Constraint::one_of(std::move(choices));
    }
    choices.push_back(Constraint::literal(""));
    return Constraint::one_of(std::move(choices));
  }

  /// A constraint checks its size only once its parts are built, and these can multiply.
  void count_part(std::size_t bytes) {
    written_bytes_ += bytes + kLeastBytesOfGemmaPart;
    if (written_bytes_ <= kMaxConstraintBytes) return;
    root_.fail(fmt::format("it takes over {} in this model's format of calls; give it fewer "
                           "optional properties or listed values",
                           format_bytes(kMaxConstraintBytes)),
               ErrorCode::LimitExceeded);
  }

  void report_all_but(std::string_view enforced, const JsonField& schema) const {
    for (const auto& [keyword, field] : schema.members()) {
      const bool limits = std::ranges::count(kShapeKeywords, keyword) > 0 ||
                          std::ranges::count(kNumberKeywords, keyword) > 0;
      if (limits && keyword != enforced) report(field);
    }
  }

  void report(const JsonField& field) const {
    constexpr std::string_view kProblem = "cannot be enforced in this model's format of calls";
    if (options_.strict) {
      field.fail(fmt::format("{}; take it out, or do without strict", kProblem),
                 ErrorCode::Unsupported);
    }
    log_warning("{}: {}: {}", options_.source, field.path(), kProblem);
  }

  Constraint give_up(const JsonField& field) const {
    report(field);
    return any_gemma_value();
  }

  JsonField root_;
  SchemaOptions options_;
  std::size_t schema_count_ = 0;
  std::size_t written_bytes_ = 0;
};

}  // namespace

Constraint gemma_arguments(std::string_view schema, const SchemaOptions& options) {
  const JsonDocument document = JsonDocument::parse(schema, options.source);
  return GemmaSchemaReader(document.root(), options).read(document.root(), 0);
}

}  // namespace calrt
