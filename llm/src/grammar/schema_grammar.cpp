#include "grammar/schema_grammar.h"

#include <algorithm>

#include "grammar/schema_rewriter.h"
#include "grammar/spaced_json.h"
#include "support/fail.h"

namespace calrt {
namespace {

constexpr std::string_view kParameterClose = "\n</parameter>\n";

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

/// A parameter's value, of which a string is bare.
Constraint tagged_value(const SchemaRewriter& rewriter, const Json& rewritten, int depth = 0) {
  constexpr int kDeepestChoice = 4;
  const Json& schema = rewriter.resolve(rewritten);
  std::vector<Constraint> choices;
  if (schema.contains("anyOf") && depth < kDeepestChoice) {
    for (const Json& each : schema["anyOf"]) {
      choices.push_back(tagged_value(rewriter, each, depth + 1));
    }
  } else if (schema.contains("values")) {
    for (const Json& value : schema["values"]) {
      choices.push_back(Constraint::literal(value.is_string() ? value.get<std::string>()
                                                              : dump_spaced_json(value)));
    }
  } else if (schema.empty() || schema == Json{{"type", "string"}}) {
    choices.push_back(Constraint::free_text({"</parameter>"}));
  } else if (schema.contains("regex")) {
    choices.push_back(Constraint::regex(schema["regex"].get<std::string>()));
  } else {
    choices.push_back(Constraint::grammar(rewriter.ebnf_of(schema)));
  }
  return Constraint::one_of(std::move(choices));
}

}  // namespace

std::string schema_grammar(std::string_view schema, const SchemaOptions& options,
                           std::vector<std::string>& warnings) {
  RewrittenSchema rewritten(schema, options, warnings);
  return rewritten.rewriter.ebnf_of(std::move(rewritten.root));
}

Constraint tagged_parameters_of(std::string_view schema, const SchemaOptions& options,
                                std::vector<std::string>& warnings) {
  RewrittenSchema rewritten(schema, options, warnings);
  SchemaRewriter& rewriter = rewritten.rewriter;
  const Json& object = rewriter.resolve(rewritten.root);
  if (object == Json::object()) return Constraint::literal("");
  if (!object.contains("properties")) {
    fail(ErrorCode::Unsupported, "{} must describe one object, to be written as parameters",
         options.source);
  }
  for (const char* keyword : {"minProperties", "maxProperties"}) {
    if (!object.contains(keyword)) continue;
    for (const JsonField& field : rewritten.set.all(keyword))
      rewriter.report(field, " on parameters");
  }
  std::vector<Constraint> parameters;
  for (const auto& property : object["properties"].items()) {
    const Constraint parameter =
        Constraint::sequence({Constraint::literal(fmt::format("<parameter={}>\n", property.key())),
                              tagged_value(rewriter, property.value()),
                              Constraint::literal(std::string(kParameterClose))});
    const Json& required = object["required"];
    const bool is_required =
        std::find(required.begin(), required.end(), property.key()) != required.end();
    parameters.push_back(is_required ? parameter : Constraint::repeat(parameter, 0, 1));
  }
  return Constraint::sequence(std::move(parameters));
}

}  // namespace calrt
