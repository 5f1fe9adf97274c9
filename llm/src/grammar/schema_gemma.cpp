// How a SchemaRewriter respells its result in ArgumentStyle::Gemma.
#include <map>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include "grammar/regex_text.h"
#include "grammar/schema_rewriter.h"
#include "grammar/work_meter.h"
#include "support/fail.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kAnyGemmaKey = R"([^\x00-\x20<>{}\[\],:]+)";

bool is_gemma_key(std::string_view key) { return is_bare_name(key, ArgumentStyle::Gemma); }

/// Gemma's template sorts the keys, so that is the order which the model knows.
std::map<std::string, Json> sorted_members(const Json& object) {
  std::map<std::string, Json> members;
  for (const auto& member : object.items()) members.emplace(member.key(), member.value());
  return members;
}

/// Nothing if a string or a key in it cannot be written.
std::optional<std::string> gemma_text_of(const Json& value) {
  if (value.is_string()) {
    const auto& text = value.get_ref<const std::string&>();
    if (text.find(kGemmaQuote) != std::string::npos) return {};
    return fmt::format("{0}{1}{0}", kGemmaQuote, text);
  }
  if (!value.is_structured()) return dump_json(value);
  std::vector<std::pair<std::string, Json>> members;
  if (value.is_array()) {
    for (const Json& item : value) members.emplace_back("", item);
  } else {
    for (auto& [key, item] : sorted_members(value)) {
      if (!is_gemma_key(key)) return {};
      members.emplace_back(key + ':', std::move(item));
    }
  }
  std::vector<std::string> parts;
  for (const auto& [start, item] : members) {
    const std::optional<std::string> text = gemma_text_of(item);
    if (!text) return {};
    parts.push_back(start + *text);
  }
  return value.is_array() ? '[' + join(parts, ",") + ']' : '{' + join(parts, ",") + '}';
}

std::string gemma_literal(std::string text) {
  return dump_json(with_marks(std::move(text), kGemmaQuote));
}

}  // namespace

std::string SchemaRewriter::gemma_ebnf_of(Json rewritten) {
  const Json any = Json::object();
  const Json any_object = {{"type", "object"},
                           {"properties", Json::object()},
                           {"required", Json::array()},
                           {"propertyNames", {{"type", "string"}}},
                           {"additionalProperties", any}};
  std::vector<Json> choices{any_object, {{"type", "array"}, {"items", any}}};
  for (const char* type : {"string", "number", "boolean", "null"})
    choices.push_back({{"type", type}});
  definitions_.push_back(any_of_schemas(std::move(choices)));

  for (Json& definition : definitions_) respell_for_gemma(definition);
  respell_for_gemma(rewritten);
  return ebnf_of(std::move(rewritten), /*has_spaces=*/false);
}

void SchemaRewriter::respell_for_gemma(Json& schema) {
  WorkMeter::charge(sizeof schema);
  if (!schema.is_object()) return;
  if (schema.empty()) {
    schema = reference_to(definitions_.size() - 1);
  } else if (schema.contains("values")) {
    std::vector<std::string> choices;
    for (const Json& value : schema["values"]) {
      if (auto text = gemma_text_of(value)) choices.push_back(gemma_literal(std::move(*text)));
    }
    if (choices.empty()) {
      fail(ErrorCode::Unsupported, "{}: a call cannot spell the value {}", options_.source,
           quote(dump_json(schema["values"].front())));
    }
    schema = hole(join(choices, " | "), {});
  } else if (const std::string type = schema.value("type", ""); type == "string") {
    schema = hole(ebnf_of_regex(schema.value("regex", R"([\s\S]*)"), StringSpelling::Unmarked,
                                gemma_literal(std::string(kGemmaQuote))),
                  "string");
  } else if (type == "object") {
    respell_gemma_object(schema);
  } else {
    if (schema.contains("items")) respell_for_gemma(schema["items"]);
    for (const char* list : {"anyOf", "prefixItems"}) {
      if (!schema.contains(list)) continue;
      for (Json& each : schema[list]) respell_for_gemma(each);
    }
  }
}

void SchemaRewriter::respell_gemma_object(Json& object) {
  // XGrammar writes a key as it does a `const`, so a key can be a hole too.
  const auto hole_for_key = [&](const std::string& key) {
    if (!is_gemma_key(key)) {
      fail(ErrorCode::Unsupported, "{}: a call cannot spell the key {}", options_.source,
           quote(key));
    }
    return hole(dump_json(key), {})["const"].get<std::string>();
  };
  Json properties = Json::object();
  for (auto& [key, value] : sorted_members(object["properties"])) {
    respell_for_gemma(value);
    properties[hole_for_key(key)] = std::move(value);
  }
  for (Json& key : object["required"]) key = hole_for_key(key.get<std::string>());
  const bool has_names = !properties.empty();
  object["properties"] = std::move(properties);
  if (!object.contains("propertyNames")) return;

  const Json keys = object["propertyNames"];
  std::vector<std::string> choices;
  if (!keys.contains("regex") && keys.value("type", "") == "string") {
    choices.emplace_back(kAnyGemmaKey);
  }
  for (const Json& key : keys.value("values", Json::array())) {
    if (is_gemma_key(key.get<std::string>())) choices.push_back(dump_json(key));
  }
  if (has_names || choices.empty()) {
    if (object.value("minProperties", std::size_t{0}) > object["properties"].size()) {
      fail(ErrorCode::Unsupported,
           "{}: a call cannot spell enough keys for minProperties; name more properties",
           options_.source);
    }
    object.erase("propertyNames");
    object.erase("additionalProperties");
    return;
  }
  object["propertyNames"] = hole(join(choices, " | "), "string");
  respell_for_gemma(object["additionalProperties"]);
}

}  // namespace calrt
