#include "text/reply/offered_tools.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "json/pointer.h"

namespace calrt {
namespace {

/// A schema's references may run in a circle.
constexpr std::size_t kMaxSchemasOfParameter = 256;

const Json& member_or_null(const Json& object, std::string_view key) {
  static const Json kNull;
  const auto member = object.find(key);
  return member == object.end() ? kNull : *member;
}

/// These schemas, and those that their choices and references bring in.
std::vector<const Json*> with_their_parts(std::vector<const Json*> schemas, const JsonField& root) {
  for (std::size_t next = 0; next < std::min(schemas.size(), kMaxSchemasOfParameter); ++next) {
    const Json& schema = *schemas[next];
    for (const std::string_view key : {"anyOf", "oneOf", "allOf"}) {
      for (const Json& choice : member_or_null(schema, key)) schemas.push_back(&choice);
    }
    if (const Json& reference = member_or_null(schema, "$ref"); reference.is_string()) {
      const std::string_view uri = reference.get_ref<const std::string&>();
      const auto target = follow_pointer(root, uri.substr(std::min(uri.find('#'), uri.size())));
      if (target && std::ranges::count(schemas, &target->value()) == 0) {
        schemas.push_back(&target->value());
      }
    }
  }
  schemas.resize(std::min(schemas.size(), kMaxSchemasOfParameter));
  return schemas;
}

/// The types that a parameter's schemas name or show, in the words of JSON Schema.
std::vector<std::string_view> types_of_parameter(std::string_view name, const JsonField& root) {
  std::vector<const Json*> own;
  for (const Json* object : with_their_parts({&root.value()}, root)) {
    const Json& schema = member_or_null(member_or_null(*object, "properties"), name);
    if (!schema.is_null()) own.push_back(&schema);
  }
  std::vector<std::string_view> types;
  for (const Json* part : with_their_parts(std::move(own), root)) {
    const Json& schema = *part;
    // Iterating gives a list's items, a lone value itself, and nothing for null.
    for (const Json& type : member_or_null(schema, "type")) {
      if (type.is_string()) types.emplace_back(type.get_ref<const std::string&>());
    }
    for (const Json& value : member_or_null(schema, "enum")) types.emplace_back(value.type_name());
    if (schema.contains("const")) types.emplace_back(schema["const"].type_name());
    if (member_or_null(schema, "nullable") == true) types.emplace_back("null");
    for (const std::string_view key : {"pattern", "format", "minLength", "maxLength"}) {
      if (schema.contains(key) && !schema.contains("type")) types.emplace_back("string");
    }
  }
  return types;
}

std::string_view type_of_json(std::string_view json) {
  switch (json.front()) {
    case '"':
      return "string";
    case '{':
      return "object";
    case '[':
      return "array";
    case 'n':
      return "null";
    case 't':
    case 'f':
      return "boolean";
    default:
      return "number";
  }
}

}  // namespace

OfferedTools::OfferedTools(std::string_view json) : document_(JsonDocument::parse(json, "tools")) {
  if (!document_.root().is_array()) document_.root().fail("expected a list of tool definitions");
}

std::optional<JsonField> OfferedTools::find(std::string_view name) const {
  for (const JsonField& tool : document_.root().elements()) {
    const auto function = tool.value().contains("function") ? tool.find("function") : tool;
    if (!function) continue;
    const Json& given = member_or_null(function->value(), "name");
    if (given.is_string() && given.get_ref<const std::string&>() == name) return function;
  }
  return std::nullopt;
}

bool OfferedTools::takes_as_json(std::string_view tool, std::string_view parameter,
                                 std::string_view text) const {
  // The parser would pass over a byte order mark and end at a NUL, which other readers do not.
  if (text.starts_with('\xEF') || text.find('\0') != text.npos || !Json::accept(text)) return false;
  std::vector<std::string_view> types;
  const auto function = find(tool);
  if (const auto parameters = function ? function->find("parameters") : std::nullopt) {
    types = types_of_parameter(parameter, *parameters);
  }
  const auto allows = [&](std::string_view each) { return std::ranges::count(types, each) > 0; };
  const std::string_view type = type_of_json(text);
  const bool is_integer = type == "number" && text.find_first_of(".eE") == text.npos;
  return type != "string" &&
         (allows(type) || (is_integer && allows("integer")) || !allows("string"));
}

}  // namespace calrt
