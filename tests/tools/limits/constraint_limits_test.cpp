#include <string>

#include <fmt/format.h>

#include "harness/constraints.h"
#include "workspace.h"

namespace calrt::test {
namespace {

Outcome run_constrained(const Workspace& folder, std::string_view option, std::string_view text) {
  folder.write("constraint", text);
  return folder.run(fmt::format("calrt-run llm --device fake:follow=97/97 --prompt hi {} {}",
                                option,
                                option == "--regex" ? "\"$(cat constraint)\"" : "constraint"));
}

/// `count` definitions, each of which is `before` a reference to the next, and then `after`.
std::string chained_schema(int count, std::string_view before, std::string_view after) {
  std::string schema = R"({"$ref": "#/$defs/0", "$defs": {)";
  for (int index = 0; index < count; ++index) {
    schema +=
        fmt::format(R"("{}": {}{{"$ref": "#/$defs/{}"}}{}, )", index, before, index + 1, after);
  }
  return schema + fmt::format(R"("{}": {{"type": "null"}}}}}})", count);
}

TEST_CASE("a constraint that is too large or too deep is refused within the cap") {
  if (lacks_xgrammar()) return;
  if (!kCanCapMemory) return report_skip("under a sanitizer, the limit of time comes first");
  struct Case {
    std::string_view option;
    std::string text;
    std::string_view cause;
  };
  const std::string nested = repeated("(", 5000) + "[a]" + repeated(")", 5000);
  const Case cases[] = {
      {"--grammar", std::string(kMaxConstraintBytes + 1, ' '), "1 MiB"},
      {"--json-schema", std::string(kMaxConstraintBytes + 1, ' '), "1 MiB"},
      {"--json-schema", R"({"anyOf": [)" + repeated("{}, ", 20'000) + "{}]}",
       "more than 20000 parts"},
      {"--json-schema", chained_schema(300, R"({"items": )", "}"), "256 levels"},
      {"--json-schema", chained_schema(300, "", ""), "more than 256 schemas"},
      {"--json-schema", R"({"minItems": 1000000001})", "1000000000"},
      {"--regex", "a{1000000000}", "more than nine digits"},
      {"--regex", nested, "limit"},
      {"--grammar", "root ::= " + nested, "limit"},
      {"--grammar", "root ::= root root | [a]", "too many ways"},
      {"--grammar", "root ::= Regex(\"a" + std::string(1'000'000, '*') + "\")", "limit is 8 KiB"},
      {"--grammar", "root ::= Regex(\"a" + std::string(8100, '*') + "\")",
       "compiling the constraint takes more than"},
      {"--grammar", "root ::= \"" + std::string(100'000, 'a') + "\"{128}",
       "compiling the constraint takes more than"},
      {"--grammar", "root ::= TagDispatch((\"" + std::string(900'000, 'a') + "\", x))\nx ::= [a]",
       "compiling the constraint takes more than"},
      {"--regex", repeated("(", 990) + "a" + repeated("){2,128}", 990),
       "following the constraint takes more than"},
  };
  const Workspace folder;
  for (const Case& test : cases) {
    check_refused(run_constrained(folder, test.option, test.text), test.cause);
  }
}

TEST_CASE("the deepest grammars within the limits fit the stack and the cap") {
  if (lacks_xgrammar()) return;
  const Workspace folder;
  for (const std::string& rule :
       {"Regex(\"" + repeated("(", 4000) + "a" + repeated(")", 4000) + "\")",
        repeated("(", 990) + "[a]" + repeated(")", 990)}) {
    CHECK(run_constrained(folder, "--grammar", "root ::= " + rule).out == "a\n");
  }
}

TEST_CASE("a schema gets a limited number of warnings") {
  if (lacks_xgrammar()) return;
  const std::string schema = R"({"anyOf": [)" + repeated(R"({"not": {}}, )", 1000) + "{}]}";
  const Outcome outcome = run_constrained(Workspace(), "--max-new-tokens 1 --json-schema", schema);
  CHECK(outcome.status == 0);
  CHECK_CONTAINS(outcome.err, "anyOf[15]");
  CHECK(outcome.err.find("anyOf[16]") == std::string::npos);
}

}  // namespace
}  // namespace calrt::test
