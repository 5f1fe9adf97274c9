#include <nlohmann/json.hpp>

#include "calrt/llm/sampler.h"
#include "calrt/llm/tool_constraint.h"
#include "fuzz/targets.h"
#include "grammar/constrained_text.h"
#include "json/json.h"
#include "sampling/steered_sampler.h"
#include "text/reply/reply_syntax.h"

namespace calrt::test {
namespace {

/// The printable characters and a line end. The id after them ends a text.
Tokenizer character_tokenizer() {
  Json vocabulary = {{"\n", 0}};
  for (char c = ' '; c <= '~'; ++c) vocabulary[std::string(1, c)] = c - ' ' + 1;
  const Json file = {{"model", {{"type", "BPE"}, {"vocab", vocabulary}, {"merges", Json::array()}}},
                     {"decoder", {{"type", "Fuse"}}}};
  return Tokenizer::parse(dump_json(file), "tokenizer.json");
}

Constraint constraint_of(std::string_view kind, const std::string& text) {
  if (kind == "regex") return Constraint::regex(text);
  if (kind == "grammar") return Constraint::grammar(text);
  // The rest of the kind stands for a chat template, which tells the format of calls.
  if (kind.starts_with("tools")) {
    const ReplyOptions reply{.syntax = &reply_syntax_of(kind), .tools = text};
    return *constraint_for_tools(reply, {.required = true});
  }
  const Constraint schema = Constraint::json_schema(
      text, {.strict = kind == "strict", .tagged_parameters = kind == "tagged"});
  return kind == "call" ? Constraint::triggered("\"", schema) : schema;
}

}  // namespace

void fuzz_constraints(std::string_view input) {
  if (!Constraint::is_available()) return;
  static const Tokenizer tokenizer = character_tokenizer();
  const auto files = split_files(input, 2);
  const Constraint constraint = constraint_of(files[0], std::string(files[1]));
  for (const std::string& warning : constraint.check()) expect_printable(warning);

  const Token end = tokenizer.size();
  std::vector<float> logits(end + 1);
  logits[end] = logits[*tokenizer.find("\"")] = logits[*tokenizer.find("}")] = 4;
  ConstrainedText text(constraint, tokenizer, {end});
  SteeredSampler sampler({.temperature = 1, .seed = input.size()});
  std::string written;
  const WorkMeter meter(kMatchingLimits);
  for (int step = 0; step < 200; ++step) {
    const auto forced = text.forced_tokens();
    const Token token =
        forced.empty() ? sampler.sample_filtered(LogitsView(logits), text) : forced.front();
    if (token == end) {
      expect(constraint.matches(written), "a text that has ended matches");
      const bool is_json = files[0] == "schema" || files[0] == "strict";
      // A number may be beyond a double.
      if (is_json && written.find_first_of("eE") == std::string::npos) {
        expect(Json::accept(written), "a schema's text is JSON");
      }
      return;
    }
    expect(text.accept(token), "an allowed token is accepted");
    written += tokenizer.bytes_of(token);
  }
}

}  // namespace calrt::test
