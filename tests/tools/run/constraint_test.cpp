#include "calrt/device/package_builder.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/process.h"

namespace calrt::test {

TEST_CASE("an answer keeps to --json-schema, --regex or --grammar") {
  const Scratch scratch;
  build_language_package(scratch / "model", {.vocabulary = 300});
  write_byte_tokenizer(scratch / "model", 300);
  const auto answer = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {scratch / "model", "--device", "fake", "--prompt", "Hi"});
    return run("calrt-run", arguments);
  };
  CHECK(answer({"--regex", "a", "--grammar", "g"}).status == 2);
  CHECK(answer({"--strict"}).status == 2);
  if (lacks_xgrammar()) {
    CHECK_CONTAINS(answer({"--regex", "a"}).err, "XGrammar");
    return;
  }

  // As an editor on Windows saves it.
  const std::string schema = scratch.write(
      "s.json", "\xEF\xBB\xBF{\"properties\": {\"a\": {\"const\": 1}},\r\n\"required\": [\"a\"]}");
  CHECK(answer({"--json-schema", schema, "--strict"}).out == "{\"a\": 1}\n");
  const std::string digits = answer({"--regex", R"(\d{5})"}).out;
  CHECK(digits.find_first_not_of("0123456789") == 5);
  CHECK(answer({"--grammar", scratch.write("g.ebnf", "root ::= x x\r\nx ::= \"é\"\r\n")}).out ==
        "éé\n");
  CHECK_CONTAINS(answer({"--regex", R"(\d{5})", "--max-new-tokens", "2"}).err, "cut short");

  const std::string weak = scratch.write("weak.json", R"({"const": 1, "not": {"const": 2}})");
  CHECK_CONTAINS(answer({"--json-schema", weak}).err, "weak.json: not: is not enforced");
  const Outcome refused = answer({"--json-schema", weak, "--strict"});
  CHECK(refused.status != 0);
  CHECK_CONTAINS(refused.err, "weak.json: not: cannot be enforced");
}

}  // namespace calrt::test
