// Which texts each kind of constraint allows, and what is refused.
#include <chrono>
#include <future>
#include <optional>

#include <fmt/format.h>

#include "grammar/compile_turn.h"
#include "grammar/compiler.h"
#include "grammar/constraint_node.h"
#include "grammar/work_meter.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "text/reply/offered_tools.h"

namespace calrt::test {
namespace {

using Texts = std::initializer_list<std::string_view>;

void check_texts(const Constraint& constraint, Texts allowed, Texts refused) {
  for (const std::string_view text : allowed) CHECK_MESSAGE(constraint.matches(text), text);
  for (const std::string_view text : refused) CHECK_FALSE_MESSAGE(constraint.matches(text), text);
}

Constraint strict(std::string schema) {
  return Constraint::json_schema(std::move(schema), {.strict = true});
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string result;
  while (times-- > 0) result += text;
  return result;
}

TEST_CASE("a build without XGrammar says so") {
  if (Constraint::is_available()) return report_skip("this build has XGrammar");
  CHECK_ERROR(Constraint::any_json().check(), Unsupported, "XGrammar", "build-xgrammar.sh");
}

TEST_CASE("a regular expression, a grammar and any JSON") {
  if (lacks_xgrammar()) return;
  check_texts(Constraint::regex(R"(^\d{2,3}-(é|"b")+$)"), {"12-é", "123-\"b\"é"},
              {"1-é", "12-", "12-éx", "12-\xC3"});
  check_texts(Constraint::grammar("root ::= \"(\" root \")\" | [a-c]+ # a comment"),
              {"a", "((abc))"}, {"(a", "()"});
  check_texts(Constraint::any_json(), {R"({"a": [1, -2.5e3, null], "b": "\ud83d\ude00\n"})", "3"},
              {"{", R"({"a":  1})", "\"\t\"", R"("\ud83d")", "01", " 3"});
}

TEST_CASE("parts make up a reply with calls") {
  if (lacks_xgrammar()) return;
  using C = Constraint;
  const auto call = [](const std::string& name, const std::string& type) {
    return C::sequence({C::literal(name + " "), strict(R"({"type": ")" + type + "\"}")});
  };
  const C body =
      C::sequence({C::one_of({call("add", "integer"), call("say", "string")}), C::literal("</c>")});
  check_texts(C::triggered("<c>", body),
              {"", "no <c call", "so <c>add 1</c> and <c>say \"<c>\"</c>."},
              {"<c>", "<c>add \"1\"</c>", "<c>add 1</c><c>mul 1</c>"});
  check_texts(C::triggered("<c>", body, false), {"a", "a<c>add 1</c>"}, {"<c>add 1</c>a"});
  check_texts(C::repeat(body, 1, 2), {"add 1</c>", "add 1</c>add 2</c>"},
              {"", "add 1</c>add 2</c>add 3</c>"});
  check_texts(C::sequence({C::free_text({"END"}), C::literal("END")}), {"END", "ENENéEND"},
              {"EN", "ENDEND"});
}

TEST_CASE("tagged parameters have bare strings, and JSON for the rest") {
  if (lacks_xgrammar()) return;
  const Constraint parameters = Constraint::json_schema(
      R"({"properties": {"text": {"type": "string"}, "unit": {"enum": ["C", 4]},
          "code": {"type": "string", "maxLength": 2}, "days": {"$ref": "#/$defs/days"}},
          "required": ["text"], "$defs": {"days": {"items": {"type": "integer"}}}})",
      {.strict = true, .tagged_parameters = true});
  const auto tagged = [](std::string_view key, std::string_view value) {
    return fmt::format("<parameter={}>\n{}\n</parameter>\n", key, value);
  };
  const std::string text = tagged("text", "a \"b\"\n<c>");
  check_texts(parameters,
              {text, text + tagged("unit", "C") + tagged("code", "\"é") + tagged("days", "[1, 2]")},
              {"", text + text, text + tagged("unit", "\"C\""), text + tagged("code", "abc"),
               text + tagged("days", "[1.5]")});
  CHECK_ERROR(Constraint::json_schema(R"({"type": "null"})", {.tagged_parameters = true}).check(),
              Unsupported, "one object");
}

TEST_CASE("tagged parameters may be one of several objects") {
  if (lacks_xgrammar()) return;
  const auto either = [](std::string_view first, std::string_view second) {
    return Constraint::json_schema(
        fmt::format(R"({{"type": "object", "anyOf": [{}, {}]}})", first, second),
        {.strict = true, .tagged_parameters = true});
  };
  const char* by_id = R"({"properties": {"id": {"type": "integer"}}, "required": ["id"]})";
  const char* by_name = R"({"properties": {"name": {"type": "string"}}, "required": ["name"]})";
  const std::string id = "<parameter=id>\n7\n</parameter>\n";
  const std::string name = "<parameter=name>\nAda\n</parameter>\n";
  check_texts(either(by_id, by_name), {id, name},
              {"", id + name, "<parameter=id>\nAda\n</parameter>\n"});
  // The reader types a value by all of the choices, so it would take this string for a number.
  CHECK_ERROR(either(by_id, R"({"properties": {"id": {"type": "string"}}})").check(), Unsupported,
              "'id'", "read as another");
  CHECK_ERROR(either(by_id, R"({"properties": {"a": {}, "b": {}}, "maxProperties": 1})").check(),
              Unsupported, "maxProperties");
}

TEST_CASE("keywords that XGrammar alone would drop are enforced") {
  if (lacks_xgrammar()) return;
  check_texts(strict(R"({"format": "uri", "minLength": 1})"), {R"("a:b")"}, {R"("")"});
  check_texts(strict(R"({"type": "string", "minLength": 1, "maxLength": 3})"),
              {R"("a\n\"")", "\"ééé\""}, {"\"\"", "\"\t\"", "\"abcd\""});
  check_texts(strict(R"({"pattern": "^a|b$|c"})"), {"\"ax\"", "\"xb\"", "\"xcx\""}, {"\"xabx\""});
  check_texts(strict(R"json({"pattern": "(^[^a]\\s$)|(^é(\\.\\d+)?$)"})json"),
              {R"("\"\n")", "\"é.5\""}, {R"(""\n")", "\"b\t\"", "\"é5\""});
  check_texts(strict(R"({"format": "date"})"), {"\"2024-02-29\"", "\"2000-02-29\""},
              {"\"2023-02-29\"", "\"1900-02-29\"", "\"2024-04-31\""});
  check_texts(strict(R"({"type": "object", "required": ["a"]})"), {R"({"a": 1})"}, {"{}"});
  check_texts(strict(R"({"allOf": [{"type": "integer", "minimum": 2.5}, {"maximum": 4}]})"),
              {"3", "4"}, {"2", "5", "3.5"});
  check_texts(strict(R"({"type": "number", "minimum": 0, "exclusiveMinimum": true})"), {"0.5"},
              {"0", "0.0"});
  check_texts(strict(R"({"type": ["number", "null"], "enum": [0.1, "a", null]})"), {"0.1", "null"},
              {"\"a\""});
  check_texts(strict(R"({"properties": {"a": {"type": "null"}, "b": {"type": "null"}},
                         "anyOf": [{"required": ["a"]}, {"required": ["b"]}]})"),
              {R"({"a": null})", R"({"b": null})"}, {"{}", R"({"a": 1})"});
  check_texts(Constraint::json_schema(R"({"properties": {"é": {"type": "null"}}})"),
              {R"({"é": null, "éa": 1})", R"({"": 1})"}, {R"({"é": 1})", R"({"\u00e9": 1})"});
  check_texts(strict(R"({"oneOf": [{"properties": {"k": {"const": 1}}, "required": ["k"]},
                                   {"properties": {"k": {"const": 2}}, "required": ["k"]}]})"),
              {R"({"k": 2})"}, {R"({"k": 3})"});
}

TEST_CASE("bounds are rounded inward, and a range with nothing to write is reported") {
  if (lacks_xgrammar()) return;
  for (const char* range : {R"({"minimum": 1e-9, "maximum": 1e-7})",
                            R"({"exclusiveMinimum": -1e-7, "exclusiveMaximum": 0})",
                            R"({"minimum": 9007199254740993, "maximum": 9007199254740993})"}) {
    CHECK_ERROR(strict(range).check(), Unsupported, "inimum", "six decimals");
    CHECK(Constraint::json_schema(range).check().size() == 2);
    CHECK_FALSE(Constraint::json_schema(range).matches(""));
  }
  check_texts(strict(R"({"minimum": 9007199254740993})"), {"9007199254740994"},
              {"9007199254740992"});
  check_texts(strict(R"({"exclusiveMinimum": 1e15})"), {"1000000000000001"},
              {"1000000000000000.000001"});
  check_texts(strict(R"({"minimum": 0.1, "exclusiveMaximum": 0.100002})"), {"0.1", "0.100001"},
              {"0.099999", "0.100002"});
}

TEST_CASE("a keyword is read in its own scope and draft") {
  if (lacks_xgrammar()) return;
  check_texts(strict(R"({"allOf": [{"properties": {"a": {}}, "unevaluatedProperties": false}],
                         "properties": {"b": {}}})"),
              {R"({"a": 1})"}, {R"({"b": 1})"});
  check_texts(strict(R"({"anyOf": [{"properties": {"a": {}}}], "unevaluatedProperties": false})"),
              {R"({"a": 1})"}, {R"({"b": 1})"});
  check_texts(strict(R"({"allOf": [{"prefixItems": [{}], "unevaluatedItems": false}],
                         "items": {"const": 1}})"),
              {"[1]"}, {"[1, 1]"});
  check_texts(strict(R"({"$defs": {"v": {"const": 1}}, "items":
                         {"$id": "urn:a", "$defs": {"v": {"const": 2}}, "$ref": "#/$defs/v"}})"),
              {"[2]"}, {"[1]"});
  check_texts(strict(R"({"$schema": "http://json-schema.org/draft-07/schema#",
                         "prefixItems": [{"const": 1}], "items": {"const": 2}})"),
              {"[2]"}, {"[1]"});
  check_texts(strict(R"({"enum": ["2024-02-29"], "format": "date"})"), {"\"2024-02-29\""}, {});
}

TEST_CASE("a tagged parameter that could be read as an invalid value is reported") {
  if (lacks_xgrammar()) return;
  const auto check = [](const std::string& value, const std::string& key = "a") {
    return Constraint::json_schema(R"({"properties": {")" + key + "\": " + value + "}}",
                                   {.strict = true, .tagged_parameters = true})
        .check();
  };
  for (const char* value : {R"({"enum": ["1", 2]})", R"({"const": "x\n</parameter>\ny"})",
                            R"({"type": ["string", "array"], "items": {"type": "null"}})",
                            R"({"allOf": [{"type": ["string", "null"]}, {"type": "string"}]})",
                            R"({"oneOf": [{"type": "string", "pattern": "^[1-9]{3}$"},
                      {"type": "integer", "maximum": 5}]})"}) {
    CAPTURE(value);
    CHECK_ERROR(check(value), Unsupported, "properties.a", "without quotes");
  }
  for (const char* value :
       {R"({"type": ["string", "null", "integer", "boolean"]})", R"({"enum": ["1", "a", null]})",
        R"({"type": ["string", "object"]})", R"({"maxLength": 3})", "{}",
        R"({"type": ["string", "integer"], "pattern": "^[a-z]+$", "maximum": 5})"}) {
    CAPTURE(value);
    CHECK(check(value).empty());
  }
  CHECK_ERROR(check("{}", "a>b"), Unsupported, "cannot spell this key");
}

TEST_CASE("the reader finds a parameter's type through the root's reference and parts") {
  const OfferedTools tools(R"([{"name": "f", "parameters": {"$ref": "#/$defs/p",
      "$defs": {"p": {"allOf": [{"properties": {"a": {"type": "string"},
                                                "b": {"type": ["string", "integer"]}}}]}}}}])");
  CHECK_FALSE(tools.takes_as_json("f", "a", "123"));
  CHECK(tools.takes_as_json("f", "b", "123"));
  CHECK_FALSE(tools.takes_as_json("f", "b", "1.5"));
}

TEST_CASE("the reader follows a reference through indices and escapes") {
  for (const char* place : {"$defs/list/anyOf/0", "$defs/Zip%20Code", "$defs/a~1b"}) {
    const OfferedTools tools(fmt::format(R"([{{"name": "f", "parameters": {{
        "properties": {{"zip": {{"$ref": "#/{0}"}}}},
        "$defs": {{"list": {{"anyOf": [{1}]}}, "Zip Code": {1}, "a/b": {1}}}}}}}])",
                                         place, R"({"type": "string"})"));
    CHECK_FALSE_MESSAGE(tools.takes_as_json("f", "zip", "12345"), place);
  }
}

TEST_CASE("an anchor in one choice of a group leaves the others free") {
  if (!Constraint::is_available()) return report_skip("this build has no XGrammar");
  check_texts(strict(R"({"enum": ["user_id", "id", "userid", "id_x"], "pattern": "(^|_)id$"})"),
              {R"("user_id")", R"("id")"}, {R"("userid")", R"("id_x")"});
  check_texts(strict(R"json({"enum": ["a,b", "a", "ab", "ba"], "pattern": "^a(,|$)"})json"),
              {R"("a,b")", R"("a")"}, {R"("ab")", R"("ba")"});
  CHECK_ERROR(strict(R"({"properties": {"user_id": {"const": "s"}},
                         "patternProperties": {"(^|_)id$": {"type": "null"}}})")
                  .check(),
              Unsupported, "a pattern and a name");
}

TEST_CASE("what only looks like a count or an escape is text, or is refused") {
  if (!Constraint::is_available()) return report_skip("this build has no XGrammar");
  check_texts(Constraint::regex("a{1,2,3}"), {"a{1,2,3}"}, {"a", "aa"});
  check_texts(Constraint::regex("a{1,,}b+"), {"a{1,,}b"}, {"ab"});
  CHECK_ERROR(Constraint::regex("a{3,1}").check(), BadInput, "runs backwards");
  for (const char* escape : {R"(\u12)", R"(\x4)"}) {
    CHECK_ERROR(Constraint::regex(escape).check(), BadInput, "is no character");
  }
}

TEST_CASE("no string in a tagged parameter spells the closing tag") {
  if (lacks_xgrammar()) return;
  for (const auto& entry : std::vector<std::pair<std::string, std::string>>{
           {R"({"type": "string"})", "{}"},
           {R"({"minLength": 1})", "{}"},
           {R"({"pattern": "a"})", "{}"},
           {R"({"items": {"type": "string"}})", R"(["{}"])"},
           {R"({"type": "object"})", R"({{"{}": 1}})"}}) {
    const std::string& schema = entry.first;
    CAPTURE(schema);
    const auto tagged = [&](std::string_view text) {
      return "<parameter=v>\n" + fmt::format(fmt::runtime(entry.second), text) + "\n</parameter>\n";
    };
    check_texts(Constraint::json_schema(R"({"properties": {"v": )" + schema + "}}",
                                        {.strict = true, .tagged_parameters = true}),
                {tagged("<a></a></parameters> </parameter")},
                {tagged("a</parameter><parameter=v>"), tagged("a<</parameter>"),
                 "<parameter=v>\na\n</parameter\x01\n"});
  }
}

TEST_CASE("Gemma's arguments may have many optional properties") {
  if (lacks_xgrammar()) return;
  std::string schema = R"({"type": "object", "properties": {"k": {"const": 1})";
  for (int key = 0; key < 300; ++key) schema += fmt::format(R"(, "k{}": {{"const": 1}})", key);
  check_texts(Constraint::Node::gemma_schema(schema + "}}", {}), {"{k10:1,k9:1}"}, {"{k9:2}"});
}

TEST_CASE("a keyword that cannot be enforced is refused by name if strict, and else warned of") {
  if (lacks_xgrammar()) return;
  for (const auto& entry : std::vector<std::pair<std::string, std::string>>{
           {"oneOf", R"({"oneOf": [{"type": "integer"}, {"type": "number"}]})"},
           {"not", R"({"type": "string", "not": {"const": "a"}})"},
           {"if", R"({"if": {"type": "string"}, "then": false})"},
           {"uniqueItems", R"({"type": "array", "uniqueItems": true})"},
           {"contains", R"({"contains": {"const": 1}})"},
           {"maxLength", R"({"pattern": "^a+$", "maxLength": 3})"},
           {"minLength", R"({"pattern": "^a*$", "minLength": 1})"},
           {"minLength", R"({"pattern": "^a+$", "minLength": 2})"},
           {"minLength", R"({"format": "email", "minLength": 9})"},
           {"pattern", R"({"pattern": "^(?!a).$"})"},
           {"format", R"({"format": "regex"})"},
           {"multipleOf", R"({"multipleOf": 0.1})"},
           {"dependentRequired", R"({"dependentRequired": {"a": ["b"]}})"},
           {"patternProperties", R"({"patternProperties": {"a": {"type": "null"}, "b": {}}})"},
           {"propertyNames.not", R"({"propertyNames": {"not": {"const": "a"}}})"},
           {"propertyNames.$ref", R"({"propertyNames": {"$ref": "other.json"}})"},
           {"format", R"({"enum": ["x"], "format": "date"})"},
           {"$ref", R"({"$ref": "other.json"})"}}) {
    const std::string& keyword = entry.first;
    CAPTURE(keyword);
    const std::string nested = R"({"properties": {"x": )" + entry.second + "}}";
    CHECK_ERROR(strict(nested).check(), Unsupported, "properties.x", keyword, "cannot be enforced");
    const std::vector<std::string> warnings = Constraint::json_schema(nested).check();
    REQUIRE(warnings.size() == 1);
    CHECK_CONTAINS(warnings[0], keyword);
  }
}

TEST_CASE("a bad constraint says what is wrong, and where") {
  if (lacks_xgrammar()) return;
  CHECK_ERROR(Constraint::json_schema("{", {.source = "s.json"}).check(), BadInput, "s.json");
  CHECK_ERROR(strict(R"({"items": {"type": "text"}})").check(), BadInput, "items.type", "text");
  CHECK_ERROR(strict(R"({"$ref": "#/$defs/a"})").check(), BadInput, "#/$defs/a");
  CHECK_ERROR(strict(R"({"type": "null", "const": 1})").check(), BadInput, "allows no value");
  CHECK_ERROR(Constraint::regex("(a").check(), BadInput, "the regular expression");
  CHECK_ERROR(Constraint::regex("a(?=b)").check(), Unsupported, "(?=");
  for (const char* anchored : {"a^b", "(a$)b", "(^a)+", R"(\bb)"}) {
    CHECK_ERROR(Constraint::regex(anchored).check(), Unsupported, "not supported");
  }
  CHECK_ERROR(Constraint::regex("\xFF").check(), BadInput, "UTF-8");
  CHECK_ERROR(Constraint::grammar("root ::= a", "g.ebnf").check(), BadInput, "g.ebnf", "line 1");
  CHECK_ERROR(Constraint::one_of({}), InvalidArgument, "one_of");
}

TEST_CASE("what is too large, too deep or too slow is refused") {
  CHECK_ERROR(Constraint::regex(std::string(kMaxConstraintBytes + 1, 'a')), LimitExceeded, "1 MiB");
  const auto doubled = [] {
    for (Constraint part = Constraint::literal("");;) part = Constraint::sequence({part, part});
  };
  CHECK_ERROR(doubled(), LimitExceeded, "the constraint");
  const auto nested = [] {
    for (Constraint part = Constraint::literal("");;) part = Constraint::repeat(part, 0, 1);
  };
  CHECK_ERROR(nested(), LimitExceeded, "more than 32 deep");
  if (lacks_xgrammar()) return;

  CHECK_ERROR(strict(repeated(R"({"items": )", 500) + "{}" + repeated("}", 500)).check(),
              LimitExceeded, "the schema");
  CHECK_ERROR(Constraint::regex("a{4294967297}").check(), LimitExceeded, "nine digits");
  CHECK_ERROR(Constraint::regex(repeated("(", 5000) + repeated(")", 5000)).check(), BadInput,
              "limit");
  const std::string choice = R"({"anyOf": [{}, {}, {}, {}]}, )";
  CHECK_ERROR(strict(R"({"allOf": [)" + repeated(choice, 9) + "{}]}").check(), LimitExceeded,
              "make it simpler");
  std::string doubling = "root ::= r0\nr40 ::= \"a\"\n";
  for (int rule = 0; rule < 40; ++rule)
    doubling += fmt::format("r{0} ::= r{1} r{1}\n", rule, rule + 1);
  CHECK_FALSE(Constraint::grammar(doubling).matches("aaaa"));
}

TEST_CASE("work that is refused its turn stays refused, whoever catches the error") {
  const WorkLimits limits{.processor_time = std::chrono::seconds(60), .allocated_bytes = 1600};
  const WorkMeter meter(limits, [] { throw Error(ErrorCode::QueueFull, "no turn"); });
  CHECK_NOTHROW(WorkMeter::charge(50));
  CHECK_ERROR(WorkMeter::charge(200), QueueFull, "no turn");
  CHECK_ERROR(WorkMeter::charge(1), QueueFull, "no turn");
  CHECK_ERROR(WorkMeter::check(), QueueFull, "no turn");
}

TEST_CASE("a compilation is cached, and threads share it") {
  if (lacks_xgrammar()) return;
  const auto compiled = compile(Constraint::regex("a+b"));
  CHECK(std::async([] { return compile(Constraint::regex("a+b")); }).get() == compiled);
  CHECK(compile(Constraint::literal("a+b")) != compiled);
}

TEST_CASE("a full cache drops the compilations that were used longest ago") {
  if (lacks_xgrammar()) return;
  const auto of_a_megabyte = [](int number) {
    return compile(Constraint::grammar(fmt::format("root ::= [a] # {:1000000}", number)));
  };
  const auto unused = of_a_megabyte(0);
  const auto used = of_a_megabyte(1);
  for (int number = 2; number < 70; ++number) {
    of_a_megabyte(number);
    if (number % 30 == 0) CHECK(of_a_megabyte(1) == used);
  }
  CHECK(of_a_megabyte(1) == used);
  CHECK(of_a_megabyte(0) != unused);
}

TEST_CASE("threads that ask for a new constraint at once get one compilation") {
  if (lacks_xgrammar()) return;
  std::vector<std::future<std::shared_ptr<const CompiledConstraint>>> results;
  results.reserve(8);
  for (int thread = 0; thread < 8; ++thread) {
    results.push_back(
        std::async(std::launch::async, [] { return compile(strict(R"({"format": "ipv6"} )")); }));
  }
  const auto first = compile(strict(R"({"format": "ipv6"} )"));
  for (auto& result : results) CHECK(result.get() == first);
}

TEST_CASE("compilations take turns, and a short one waits for no long one") {
  if (lacks_xgrammar()) return;
  using namespace std::chrono_literals;
  const auto start = [](std::string regex) {
    return std::async(std::launch::async, [regex] { Constraint::regex(regex).check(); });
  };
  std::optional<CompileTurn> held(std::in_place);
  held->become_long();
  auto long_one = start(repeated("(a|bc){100}", 2000));
  start("a short one").get();
  CHECK(long_one.wait_for(1s) == std::future_status::timeout);
  held.reset();
  long_one.wait();

  std::vector<CompileTurn> all(CompileTurn::kShortAtOnce);
  auto short_one = start("one too many");
  CHECK(short_one.wait_for(100ms) == std::future_status::timeout);
  all.clear();
  short_one.get();
}

}  // namespace
}  // namespace calrt::test
