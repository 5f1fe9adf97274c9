#include "calrt/llm/tool_constraint.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "harness/check.h"
#include "json/json.h"
#include "llm/text/reply/read_reply.h"
#include "text/reply/reply_syntax.h"

namespace calrt::test {
namespace {

constexpr std::string_view kConstrainedTools = R"([
  {"type": "function", "function": {"name": "f", "strict": true, "parameters": {
    "properties": {"city": {"type": "string"}, "days": {"type": "integer", "maximum": 7}},
    "required": ["city"]}}},
  {"type": "function", "function": {"name": "g"}}])";

/// A family's calls of f(city="Oslo", days=3), of g(), and of both, as its template writes them.
struct SpelledCalls {
  std::string_view signs;
  std::string f, g, both;
};

std::vector<SpelledCalls> spelled_calls() {
  const std::string f = R"({"name": "f", "arguments": {"city": "Oslo", "days": 3}})";
  const std::string g = R"({"name": "g", "arguments": {}})";
  const auto in_tags = [](std::string_view signs, std::string_view first, std::string_view second) {
    const auto call = [](std::string_view body) {
      return fmt::format("<tool_call>\n{}\n</tool_call>", body);
    };
    return SpelledCalls{signs, call(first), call(second), call(first) + "\n" + call(second)};
  };
  const std::string gemma_f = R"(<|tool_call>call:f{city:<|"|>Oslo<|"|>,days:3}<tool_call|>)";
  const std::string gemma_g = "<|tool_call>call:g{}<tool_call|>";
  return {in_tags(R"(<tool_call> {"name":)", f, g),
          in_tags("<function= <parameter=",
                  "<function=f>\n<parameter=city>\nOslo\n</parameter>\n"
                  "<parameter=days>\n3\n</parameter>\n</function>",
                  "<function=g>\n</function>"),
          {R"(<|tool_call> <|"|>)", gemma_f, gemma_g, gemma_f + gemma_g},
          {"<|tool_call|> <|start_of_role|>", "<|tool_call|>[" + f + "]", "[" + g + "]",
           "<|tool_call|>[" + f + ", " + g + "]"},
          {R"(<|start_header_id|> "parameters":)",
           R"(<|python_tag|>{"name": "f", "parameters": {"city": "Oslo", "days": 3}})",
           R"({"name": "g", "parameters": {}})", ""}};
}

std::string with_replaced(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST_CASE("a constraint from tools takes each family's valid calls, and no others") {
  if (!Constraint::is_available()) return report_skip("this build has no XGrammar");
  std::mt19937 random(1);
  for (const SpelledCalls& calls : spelled_calls()) {
    CAPTURE(calls.f);
    ReplyOptions reply{.syntax = &reply_syntax_of(calls.signs),
                       .tools = std::string(kConstrainedTools)};
    const ChatMessage read = read_reply(calls.f, reply, 5, random).message;
    REQUIRE(read.tool_calls.size() == 1);
    CHECK(Json::parse(read.tool_calls[0].arguments).dump() == R"({"city":"Oslo","days":3})");

    const Constraint free = constraint_for_tools(reply).value();
    const Constraint required = constraint_for_tools(reply, {.required = true}).value();
    const Constraint named = constraint_for_tools(reply, {.name = "f"}).value();
    const Constraint or_answer = constraint_for_tools(reply, {}, Constraint::regex("yes")).value();
    for (const Constraint& each : {free, required, named, or_answer}) {
      const bool is_named = &each.node() == &named.node();
      CHECK(each.matches(calls.f));
      CHECK(each.matches(calls.g) == !is_named);
      if (!calls.both.empty()) CHECK(each.matches(calls.both) == !is_named);
      CHECK_FALSE(each.matches(with_replaced(calls.f, "3", "8")));
      CHECK_FALSE(each.matches(with_replaced(calls.f, "city", "town")));
      CHECK_FALSE(each.matches(with_replaced(calls.g, "g", "h")));
      CHECK_FALSE(each.matches(R"(<tool_call>{"name": "f", "arguments": {}}</tool_call>)"));
    }
    CHECK(free.matches("No need, 1 < 2. 你好"));
    CHECK(free.matches("你好, let me look.\n" + calls.f));
    CHECK(or_answer.matches("yes"));
    CHECK_FALSE(or_answer.matches("no"));
    CHECK_FALSE(required.matches("yes"));
    CHECK_FALSE(required.matches(""));
    reply.parallel_tool_calls = false;
    CHECK_FALSE(constraint_for_tools(reply, {.required = true})->matches(calls.both));
  }
}

TEST_CASE("tools ask for no constraint unless one is strict, and a choice needs its tool") {
  const ReplyOptions reply{.syntax = &reply_syntax_of(""), .tools = R"([{"name": "g"}])"};
  CHECK_FALSE(constraint_for_tools(reply).has_value());
  CHECK_THROWS_WITH(constraint_for_tools(reply, {.name = "f"}), doctest::Contains("no tool named"));
  CHECK_THROWS_WITH(constraint_for_tools({}, {.required = true}), doctest::Contains("no tool is"));
}

/// Whether a tool whose one parameter has this schema takes that value from Gemma.
bool gemma_takes(std::string_view schema, std::string value, bool is_strict = true) {
  const ReplyOptions reply{
      .syntax = &reply_syntax_of(R"(<|tool_call> <|"|>)"),
      .tools = fmt::format(R"([{{"name": "f", "strict": {}, "parameters": {{"required": ["x"],
          "properties": {{"x": {}}}, "$defs": {{"Unit": {{"enum": ["C", 1]}}}}}}}}])",
                           is_strict, schema)};
  while (value.find('\'') != value.npos) value = with_replaced(value, "'", kGemmaQuote);
  return constraint_for_tools(reply, {.required = true})
      ->matches("<|tool_call>call:f{x:" + value + "}<tool_call|>");
}

TEST_CASE("Gemma's arguments keep to their schema in Gemma's spelling") {
  if (!Constraint::is_available()) return report_skip("this build has no XGrammar");
  struct Case {
    std::string_view schema;
    std::vector<std::string> valid, invalid;
  };
  const Case cases[] = {
      {R"({"type": ["string", "null"]})", {"'a\"\n{'", "''", "null"}, {"\"a\"", "'a'b'", "1"}},
      {R"({"$ref": "#/$defs/Unit", "title": "U"})", {"'C'", "1"}, {"'F'", "C"}},
      {R"({"anyOf": [{"const": null}, {"type": "boolean"}]})", {"null", "true"}, {"0"}},
      {R"({"type": "array", "items": {"type": "number"}, "minItems": 1, "maxItems": 2})",
       {"[1.5]", "[1,-2]"},
       {"[]", "[1,2,3]", "[1,]", "['1']"}},
      {R"({"type": "object", "properties": {"b": {"const": 2}, "a": {"const": 1}}})",
       {"{}", "{a:1}", "{b:2}", "{a:1,b:2}"},
       {"{,b:2}", "{a:1,}", "{a:1b:2}", "{c:1}"}},
      {R"({"type": "object", "additionalProperties": {"type": "integer"}})",
       {"{}", "{k:1,l:2}"},
       {"{k:'1'}"}},
      {R"({"type": "string", "enum": ["a", 1]})", {"'a'"}, {"1"}},
      {R"({"type": "integer", "const": 2, "enum": [1, 2]})", {"2"}, {"1"}},
      {R"({"type": "null", "default": null, "enum": null})", {"null"}, {"1"}},
      {R"({"const": {"b": ["c"], "a": null}})", {"{a:null,b:['c']}"}, {"{}"}},
      {R"({"type": "string", "pattern": "^a"})", {"'a\"\n'"}, {"'b'", "'a'b'"}},
      {R"({"maxLength": 9})", {"'<|\"|'"}, {"'0123456789'", "'a','b'"}},
      {R"({"items": {"$ref": "#/properties/x"}})", {"[[[[[[[[[[]]]]]]]]],[]]"}, {"[1]"}},
      {"{}", {"1", "'a'", "[{k:true},[]]"}, {"", "[", "word"}}};
  for (const Case& each : cases) {
    CAPTURE(std::string(each.schema));
    for (const std::string& value : each.valid)
      CHECK_MESSAGE(gemma_takes(each.schema, value), value);
    for (const std::string& value : each.invalid) {
      CHECK_MESSAGE(!gemma_takes(each.schema, value), value);
    }
  }
  const std::string_view unenforced = R"({"type": "string", "not": {"const": "b"}})";
  CHECK_THROWS_WITH(gemma_takes(unenforced, "'b'"), doctest::Contains("x.not"));
  CHECK(gemma_takes(unenforced, "'b'", false));
  CHECK_THROWS_WITH(gemma_takes(R"({"required": ["a:b"]})", "1"),
                    doctest::Contains("cannot spell the key"));
}

TEST_CASE("Gemma's arguments are an object, whatever the root's reference or choices allow") {
  if (!Constraint::is_available()) return report_skip("this build has no XGrammar");
  for (const char* root :
       {R"("$ref": "#/$defs/p", "required": ["a"])",
        R"("anyOf": [{"$ref": "#/$defs/p", "required": ["a"]}, {"type": "null"}])"}) {
    const ReplyOptions reply{
        .syntax = &reply_syntax_of(R"(<|tool_call> <|"|>)"),
        .tools = fmt::format(R"([{{"name": "f", "strict": true, "parameters": {{{}, "$defs":
            {{"p": {{"properties": {{"a": {{"const": 1}}}}}}}}}}}}])",
                             root)};
    const Constraint calls = constraint_for_tools(reply, {.required = true}).value();
    CHECK(calls.matches("<|tool_call>call:f{a:1}<tool_call|>"));
    CHECK_FALSE(calls.matches("<|tool_call>call:f{}<tool_call|>"));
    CHECK_FALSE(calls.matches("<|tool_call>call:fnull<tool_call|>"));
  }
}

}  // namespace
}  // namespace calrt::test
