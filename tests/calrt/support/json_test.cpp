#include "json/json.h"

#include "harness/check.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

JsonDocument parsed(std::string_view text) { return JsonDocument::parse(text, "in.json"); }

TEST_CASE("fields are read by type") {
  const JsonDocument document = parsed(
      R"({"b": true, "x": 0.5, "n": -3, "big": 18446744073709551615, "four": 4.0, "s": "\u00e9",
          "list": [1, 2], "none": null})");
  const JsonField root = document.root();
  CHECK(root.at("b").as_bool());
  CHECK(root.at("x").as_number() == 0.5);
  CHECK(root.at("n").as_int64() == -3);
  CHECK(root.at("big").as_uint64() == 18446744073709551615U);
  CHECK(root.at("four").as_uint32(4, 4) == 4);
  CHECK(root.at("s").as_string() == "é");
  CHECK(root.at("list").elements().at(1).as_int64() == 2);
  CHECK_FALSE(root.find("none").has_value());
  CHECK_FALSE(root.find("absent").has_value());
  CHECK(root.members().back().second.is_null());
}

TEST_CASE("a read of the wrong type names the source and the field") {
  const JsonDocument document = JsonDocument::parse(
      R"({"a": [{"role": 7}], "n": -1, "half": 1.5, "huge": 1e300, "top": 9223372036854775808})",
      "in.json", ErrorCode::BadPackage);
  const JsonField root = document.root();
  const JsonField first = root.at("a").elements().at(0);
  CHECK_ERROR(first.at("role").as_string(), BadPackage,
              "in.json: a[0].role: expected a string, found 7");
  CHECK_ERROR(first.at("role").as_uint32(0, 6), BadPackage, "from 0 to 6");
  CHECK_ERROR(first.at("text"), BadPackage, "in.json: a[0]: the field 'text' is missing");
  CHECK_ERROR(root.at("a").find("x"), BadPackage, "expected an object, found a list");
  CHECK_ERROR(root.elements(), BadPackage, "in.json: expected a list");
  CHECK_ERROR(root.at("n").as_uint64(), BadPackage, "found -1");
  for (const char* key : {"half", "huge", "top"}) {
    CHECK_ERROR(root.at(key).as_int64(), BadPackage, key, "a whole number");
  }
  CHECK_ERROR(first.fail("no", ErrorCode::Unsupported), Unsupported, "in.json: a[0]: no");
}

TEST_CASE("objects keep their order, and of duplicate keys the last counts") {
  const JsonDocument document = parsed(R"({"z": 1, "a": [[], {}], "z": {"k": "\n"}})");
  CHECK(dump_json(document.root().value()) == R"({"z":{"k":"\n"},"a":[[],{}]})");
}

TEST_CASE("a syntax error has its line") {
  for (const std::string& bad : std::initializer_list<std::string>{
           "{\n\"a\": 1,}", "[1,\n// note\n2]", "{\n'a': 1}", "\n[1] 2", "\n\"\xFF\"", "\n1e999",
           "[\n", std::string("{}\n\0 lost", 9)}) {
    CAPTURE(bad);
    CHECK_ERROR(parsed(bad), BadInput, "in.json:2: not valid JSON");
  }
}

TEST_CASE("a syntax error names its cause") {
  CHECK_ERROR(parsed(" \n"), BadInput, "it is empty");
  CHECK_ERROR(parsed(R"({"a": "cut sh)"), BadInput, "ends too soon");
  CHECK_ERROR(parsed(R"({"a": NaN, "b": 1})"), BadInput, "at 'NaN'");
  CHECK_ERROR(parsed(R"({"a":-Infinity})"), BadInput, "at '-Infinity'");
  CHECK_ERROR(parsed("```json\n{}\n```"), BadInput, "at '```json'");
}

TEST_CASE("a syntax error does not repeat a huge token") {
  try {
    parsed('"' + std::string(100'000, 'x'));
    FAIL("an unclosed string was accepted");
  } catch (const Error& error) {
    CHECK(std::string_view(error.what()).size() < 300);
  }
}

TEST_CASE("nesting and the number of values are bounded") {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  CHECK_NOTHROW(parsed(nested(kMaxJsonDepth)));
  CHECK_ERROR(parsed(nested(kMaxJsonDepth + 1)), LimitExceeded, "64 levels");
  CHECK_ERROR(parsed(nested(100'000)), LimitExceeded, "64 levels");
  std::string values = "0,";
  while (values.size() / 2 <= kMaxJsonValues) values += values;
  CHECK_ERROR(parsed('[' + values + "0]"), LimitExceeded, "4000000 JSON values");
  std::string members = R"("":0,)";
  while (members.size() / 5 * 2 <= kMaxJsonValues) members += members;
  CHECK_ERROR(parsed('{' + members + R"("":0})"), LimitExceeded, "values and keys");
}

TEST_CASE("a JSON file is read as an editor saved it") {
  const Scratch folder;
  const auto path = folder.write("a.json", std::string_view("\xFF\xFE[\0\r\0\n\0007\0]\0", 12));
  const JsonDocument document = JsonDocument::load(path, 12);
  CHECK(document.root().elements().at(0).as_int64() == 7);
  CHECK_ERROR(JsonDocument::load(path, 11), LimitExceeded, path.string());
}

TEST_CASE("Python's numbers are read in its dialect, and are an error only where they are used") {
  const auto python = [](std::string_view text) {
    return JsonDocument::parse(text, "in.json", ErrorCode::BadInput, JsonDialect::Python);
  };
  const JsonDocument document = python(
      R"({"NaN": "\" null Infinity \\", "list": [null, Infinity,-Infinity, null, NaN], "n": -2})");
  const JsonField root = document.root();
  CHECK(root.at("NaN").as_string() == R"(" null Infinity \)");
  CHECK(root.at("n").as_int64() == -2);
  const std::vector<JsonField> list = root.at("list").elements();
  CHECK((list.at(0).is_null() && list.at(3).is_null()));
  CHECK_ERROR(list.at(1).as_number(), BadInput,
              "list[1]: expected a finite number, found Infinity");
  CHECK_ERROR(list.at(1).as_uint32(), BadInput, "a whole number", "found Infinity");
  CHECK_ERROR(list.at(2).as_int64(), BadInput, "found -Infinity");
  CHECK_ERROR(list.at(4).as_number(), BadInput, "found NaN");
  for (const char* bad :
       {"[NaN,\n-NaN]", "[NaN,\nnan]", "\n1Infinity", "\nInfinityy", "\n[NaNNaN]"}) {
    CHECK_ERROR(python(bad), BadInput, "in.json:2: not valid JSON");
  }
}

}  // namespace
}  // namespace calrt::test
