#include "harness/check.h"
#include "package/manifest_writer.h"
#include "package/settings_file.h"

namespace calrt::test {
namespace {

TEST_CASE("every key of calrt.json is read, and written back") {
  const SettingsFile file = parse_settings(R"({
    "version": 1, "prefill_model": "p", "decode_model": "d", "tokens_input": "t",
    "positions_input": "pos", "logits_output": "l", "temperature_input": "heat",
    "token_output": "next", "vocabulary_size": 512, "logits_type": "Float32",
    "row_per_token": false, "rewindable_kv": true})",
                                           "calrt.json");
  const Settings expected{"p",    "d", "t",           "pos", "l", "heat",
                          "next", 512, DataType::F32, false, true};
  CHECK(file.settings == expected);
  CHECK(file.unknown_keys.empty());
  CHECK(parse_settings(format_settings(expected), "written").settings == expected);
  CHECK(format_settings({}) == "{\n  \"version\": 1\n}\n");
}

TEST_CASE("the version is optional, null is unstated and unknown keys are kept") {
  const SettingsFile file = parse_settings(R"({"vocab": 5, "decode_model": null, "x": {}})", "c");
  CHECK(file.settings == Settings{});
  CHECK(file.unknown_keys == std::vector<std::string>{"vocab", "x"});
}

TEST_CASE("a wrong calrt.json is refused with the key at fault") {
  using Case = std::pair<std::string_view, std::string_view>;
  for (const Case& bad : std::initializer_list<Case>{
           {R"({"vocabulary_size": [], "version": 2})", "reads version 1, not 2; update CALRT"},
           {R"({"version": 0})", "version: expected a whole number from 1"},
           {R"({"version": "1"})", "version: expected"},
           {R"({"vocabulary_size": 0})", "vocabulary_size: expected a whole number from 1"},
           {R"({"vocabulary_size": 16777217})", "to 16777216"},
           {R"({"logits_type": "f16"})", "logits_type: expected bf16 or f32, found 'f16'"},
           {R"({"rewindable_kv": 1})", "rewindable_kv: expected true or false"},
           {R"({"decode_model": 3})", "decode_model: expected a string"},
           {"[]", "expected an object"},
           {"{\n\"version\": 1,\n}", "calrt.json:3: not valid JSON"},
           {"", "not valid JSON"}}) {
    CAPTURE(bad.first);
    CHECK_ERROR(parse_settings(bad.first, "calrt.json"), BadPackage, "calrt.json:", bad.second);
  }
}

}  // namespace
}  // namespace calrt::test
