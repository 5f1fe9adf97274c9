#include "grammar/bare_values.h"

#include <algorithm>
#include <string>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "grammar/byte_grammar.h"
#include "grammar/regex_text.h"
#include "grammar/schema_set.h"
#include "grammar/work_meter.h"
#include "text/text.h"

namespace calrt {
namespace {

/// Texts that the reader types alike.
struct Spelling {
  unsigned type;
  std::string_view example;
  std::string_view first_bytes;
  std::string_view in_python;  ///< Empty unless the example is the only value.
};

constexpr Spelling kSpellings[] = {{JsonTypes::kNull, "null", "nN", "None"},
                                   {JsonTypes::kBoolean, "true", "tT", "True"},
                                   {JsonTypes::kBoolean, "false", "fF", "False"},
                                   {JsonTypes::kInteger, "1", "-0123456789", ""},
                                   {JsonTypes::kFraction, "0.5", "-0123456789", ""},
                                   {JsonTypes::kArray, "[]", "[", ""},
                                   {JsonTypes::kObject, "{}", "{", ""}};

unsigned types_of_alternative(const Json& schema) {
  return schema.contains("type") ? JsonTypes::named(schema["type"].get_ref<const std::string&>())
                                 : 0;
}

bool allows_every(const Json& schema, const Spelling& spelling) {
  if (schema.contains("values")) {
    const Json& values = schema["values"];
    return !spelling.in_python.empty() &&
           std::find(values.begin(), values.end(), Json::parse(spelling.example)) != values.end();
  }
  const bool is_any_object = spelling.type == JsonTypes::kObject && schema.size() == 5 &&
                             schema.value("additionalProperties", Json()) == Json::object() &&
                             schema["properties"].empty();
  return (types_of_alternative(schema) & spelling.type) != 0 &&
         (schema.size() == 1 || is_any_object);
}

bool string_may_start_as(const Json& schema, const Spelling& spelling) {
  if (!schema.contains("regex")) return true;
  ByteMatcher matcher(
      compile_ebnf("root ::= " + ebnf_of_regex(schema["regex"].get<std::string>())));
  // The reader passes over white space.
  return std::ranges::any_of(std::string(spelling.first_bytes) + " \t\n\r\f\v", [&](char byte) {
    return matcher.push({&byte, 1});
  });
}

}  // namespace

BareValues::BareValues(const Json& parameters)
    : tool_(fmt::format(R"([{{"name": "f", "parameters": {}}}])", dump_json(parameters))) {}

bool BareValues::is_json(std::string_view key, std::string_view text) const {
  WorkMeter::charge(text.size());
  text = trim(text);
  for (const Spelling& spelling : kSpellings) {
    if (!text.empty() && text == spelling.in_python) text = spelling.example;
  }
  return tool_.takes_as_json("f", key, text);
}

bool BareValues::are_read_as_valid(std::string_view key,
                                   const std::vector<const Json*>& alternatives) const {
  const auto is_value_kept = [&](const Json& value) {
    if (!value.is_string()) return is_json(key, dump_json(value));
    const auto& text = value.get_ref<const std::string&>();
    return !is_json(key, text) && text.find("</parameter>") == std::string::npos;
  };
  const auto is_safe = [&](const Json* schema) {
    if (schema->contains("anyOf")) return false;
    if (schema->contains("values")) {
      return std::all_of(schema->at("values").begin(), schema->at("values").end(), is_value_kept);
    }
    const unsigned types = types_of_alternative(*schema);
    return std::ranges::all_of(kSpellings, [&](const Spelling& spelling) {
      if (types != JsonTypes::kString) {
        return (types & spelling.type) == 0 || is_json(key, spelling.example);
      }
      const auto allows_it = [&](const Json* other) { return allows_every(*other, spelling); };
      return !is_json(key, spelling.example) || std::ranges::any_of(alternatives, allows_it) ||
             !string_may_start_as(*schema, spelling);
    });
  };
  const auto allows_anything = [](const Json* schema) { return schema->empty(); };
  return std::ranges::any_of(alternatives, allows_anything) ||
         std::ranges::all_of(alternatives, is_safe);
}

}  // namespace calrt
