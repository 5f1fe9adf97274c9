#include "grammar/schema_grammar.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "grammar/bare_values.h"
#include "grammar/regex_text.h"
#include "grammar/schema_rewriter.h"
#include "grammar/spaced_json.h"
#include "grammar/work_meter.h"
#include "support/fail.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"

namespace calrt {
namespace {

/// A schema that has been read and rewritten.
struct RewrittenSchema {
  RewrittenSchema(std::string_view text, const SchemaOptions& options,
                  std::vector<std::string>& warnings)
      : document(JsonDocument::parse(text, options.source)),
        set(document.root()),
        rewriter(document.root(), options, warnings) {
    set.add(document.root());
    root = rewriter.rewrite(set);
  }

  JsonDocument document;
  SchemaSet set;
  SchemaRewriter rewriter;
  Json root;
};

/// The rewritten schemas of which a value matches one.
void add_alternatives(const SchemaRewriter& rewriter, const Json& rewritten,
                      std::vector<const Json*>& alternatives, int depth = 0) {
  constexpr int kDeepestChoice = 4;
  const Json& schema = rewriter.resolve(rewritten);
  if (!schema.contains("anyOf") || depth == kDeepestChoice) return alternatives.push_back(&schema);
  for (const Json& each : schema["anyOf"]) {
    WorkMeter::charge(sizeof each);
    add_alternatives(rewriter, each, alternatives, depth + 1);
  }
}

/// A parameter's value, of which a string is bare.
Constraint tagged_value(const SchemaRewriter& rewriter,
                        const std::vector<const Json*>& alternatives) {
  std::vector<Constraint> choices;
  for (const Json* schema : alternatives) {
    if (schema->contains("values")) {
      for (const Json& value : schema->at("values")) {
        choices.push_back(Constraint::literal(value.is_string() ? value.get<std::string>()
                                                                : dump_spaced_json(value)));
      }
    } else if (schema->empty() || *schema == Json{{"type", "string"}}) {
      choices.push_back(Constraint::free_text({std::string(kEndOfParameter)}));
    } else if (schema->contains("regex")) {
      choices.push_back(
          Constraint::grammar("root ::= " + ebnf_of_regex(schema->at("regex").get<std::string>(),
                                                          StringSpelling::Unmarked)));
    } else {
      choices.push_back(Constraint::grammar(rewriter.ebnf_of(*schema)));
    }
  }
  return Constraint::one_of(std::move(choices));
}

/// Where a message about a parameter points.
JsonField field_of_parameter(const RewrittenSchema& schema, const std::string& key) {
  for (const JsonField& properties : schema.set.all("properties")) {
    if (const auto field = properties.find(key)) return *field;
  }
  return schema.document.root();
}

Constraint tagged_object(RewrittenSchema& rewritten, const Json& object,
                         const BareValues& bare_values, const std::string& source) {
  SchemaRewriter& rewriter = rewritten.rewriter;
  if (object == Json::object()) return Constraint::literal("");
  if (!object.contains("properties")) {
    fail(ErrorCode::Unsupported,
         "{} must describe one object, or a choice of them, to be written as parameters", source);
  }
  for (const char* keyword : {"minProperties", "maxProperties"}) {
    if (!object.contains(keyword)) continue;
    const std::vector<JsonField> fields = rewritten.set.all(keyword);
    for (const JsonField& field : fields) rewriter.report(field, " on parameters");
    if (fields.empty()) {
      rewriter.report(rewritten.document.root(), fmt::format(" for the {} of a choice", keyword));
    }
  }
  std::vector<Constraint> parameters;
  for (const auto& property : object["properties"].items()) {
    if (!is_bare_name(property.key(), ArgumentStyle::Tagged)) {
      field_of_parameter(rewritten, property.key())
          .fail("a call cannot spell this key, " + quote(property.key()), ErrorCode::Unsupported);
    }
    std::vector<const Json*> alternatives;
    add_alternatives(rewriter, property.value(), alternatives);
    if (!bare_values.are_read_as_valid(property.key(), alternatives)) {
      rewriter.report(field_of_parameter(rewritten, property.key()),
                      fmt::format(" where a value of {} without quotes could be read as another",
                                  quote(property.key())));
    }
    const Constraint parameter = Constraint::sequence(
        {Constraint::literal(fmt::format("{}{}>\n", kParameterOpen, property.key())),
         tagged_value(rewriter, alternatives),
         Constraint::literal(fmt::format("\n{}\n", kParameterClose))});
    const Json& required = object["required"];
    const bool is_required =
        std::find(required.begin(), required.end(), property.key()) != required.end();
    parameters.push_back(is_required ? parameter : Constraint::repeat(parameter, 0, 1));
  }
  return Constraint::sequence(std::move(parameters));
}

}  // namespace

std::string schema_grammar(std::string_view schema, const SchemaOptions& options,
                           std::vector<std::string>& warnings) {
  RewrittenSchema rewritten(schema, options, warnings);
  return rewritten.rewriter.ebnf_of(std::move(rewritten.root));
}

std::string gemma_grammar(std::string_view schema, const SchemaOptions& options,
                          std::vector<std::string>& warnings) {
  RewrittenSchema rewritten(schema, options, warnings);
  return rewritten.rewriter.gemma_ebnf_of(std::move(rewritten.root));
}

Constraint tagged_parameters_of(std::string_view schema, const SchemaOptions& options,
                                std::vector<std::string>& warnings) {
  RewrittenSchema rewritten(schema, options, warnings);
  const BareValues bare_values(rewritten.document.root().value());
  std::vector<const Json*> objects;
  add_alternatives(rewritten.rewriter, rewritten.root, objects);
  std::vector<Constraint> choices;
  choices.reserve(objects.size());
  for (const Json* object : objects) {
    choices.push_back(tagged_object(rewritten, *object, bare_values, options.source));
  }
  return choices.size() == 1 ? choices.front() : Constraint::one_of(std::move(choices));
}

}  // namespace calrt
