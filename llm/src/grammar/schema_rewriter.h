#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "calrt/llm/constraint.h"
#include "grammar/byte_grammar.h"
#include "grammar/schema_set.h"

namespace calrt {

/// Rewrites a schema with only the keywords that XGrammar enforces exactly. XGrammar reads one
/// keyword of a schema and drops its neighbours without a word, so here they are merged first. The
/// result may allow less than the schema, and allows more only where a keyword was reported.
///
/// Where we have a rule of our own, the result has a hole: a `const` that stands for that rule.
/// Beside it are the `type`, the `values` or the bare string's `regex`, which XGrammar ignores.
class SchemaRewriter {
 public:
  /// All three must outlive the object.
  SchemaRewriter(const JsonField& root, const SchemaOptions& options,
                 std::vector<std::string>& warnings);

  /// `false` if nothing can match.
  Json rewrite(const SchemaSet& set);

  /// What a result's `$ref` stands for, once that is known; any other result itself.
  const Json& resolve(const Json& rewritten) const;

  /// The grammar of a result.
  std::string ebnf_of(Json rewritten, bool has_spaces = true) const;
  /// The same in ArgumentStyle::Gemma, with its quote as a marked tag. No other call may follow.
  std::string gemma_ebnf_of(Json rewritten);

  /// Refuses the schema if it is strict, and otherwise warns.
  void report(const JsonField& keyword, std::string_view why = {});

 private:
  Json rewrite_in_place(const SchemaSet& set);
  Json rewrite_choice(const SchemaSet& set, const SchemaSet::Choice& choice);
  Json rewrite_values(const SchemaSet& set, const std::vector<const Json*>& values);
  void report_all(const SchemaSet& set, std::initializer_list<std::string_view> keywords,
                  std::string_view why = {});
  /// Reports what is enforced for no type.
  void report_unread(const SchemaSet& set);
  /// Whether nothing that `rewritten` allows can be valid under `other`.
  bool rules_out(const Json& rewritten, const SchemaSet& other, int depth);
  Json hole(std::string rule, std::string_view type);
  static Json reference_to(std::size_t definition);

  // In schema_gemma.cpp. The last definition is that of any value.
  void respell_for_gemma(Json& schema);
  void respell_gemma_object(Json& object);

  // One type each, in schema_types.cpp.
  Json rewrite_object(const SchemaSet& set);
  void add_other_properties(const SchemaSet& set, const std::vector<std::string>& names,
                            Json& object);
  SchemaSet schemas_of_property(const SchemaSet& set, const std::string& name);
  Json rewrite_array(const SchemaSet& set);
  Json rewrite_string(const SchemaSet& set);
  Json rewrite_number(const SchemaSet& set, bool is_integer);
  Json string_matching(const std::string& regex);
  /// Null, with a report, if no grammar can say it.
  std::shared_ptr<const ByteGrammar> compiled_pattern(const std::string& pattern,
                                                      const JsonField& keyword);

  const SchemaOptions& options_;
  std::vector<std::string>& warnings_;
  std::set<const Json*> reported_;
  std::map<std::vector<const Json*>, std::size_t> definition_of_;
  std::vector<Json> definitions_;  ///< Null while one is being rewritten.
  std::map<std::string, std::shared_ptr<const ByteGrammar>> patterns_;
  std::string hole_prefix_;  ///< Appears nowhere in the schema.
  std::map<std::string, std::size_t> holes_;
  std::size_t rewritten_ = 0;
  std::size_t depth_ = 0;
};

/// The schema that allows what any of these does.
Json any_of_schemas(std::vector<Json> choices);

}  // namespace calrt
