#include "harness/check.h"
#include "llm/text/reply/read_reply.h"
#include "text/text.h"

namespace calrt::test {
namespace {

constexpr std::string_view kReaderTools = R"([{"type": "function", "function": {"name": "f",
  "parameters": {"$defs": {"Id": {"type": "string"}, "Loop": {"$ref": "#/$defs/Loop"}}, "properties": {
    "s": {"type": "string"}, "n": {"type": "integer"}, "b": {"type": "boolean"},
    "o": {"anyOf": [{"$ref": "#/$defs/Id"}, {"type": "null"}]}, "e": {"enum": ["1", "2"]},
    "l": {"$ref": "#/$defs/Loop"}}}}}])";
constexpr std::string_view kCallOfA = R"(<tool_call>{"name": "a"}</tool_call>)";

ReplyOptions options_for(std::string_view template_source, bool separates = false) {
  return {.syntax = &reply_syntax_of(template_source),
          .tools = std::string(kReaderTools),
          .separate_reasoning = separates};
}

const ReplyOptions kInline = options_for("");
const ReplyOptions kApart = options_for("", true);

/// Each "CALL" stands for a well-formed call.
std::string with_calls(std::string text) {
  for (std::size_t at = 0; (at = text.find("CALL")) != text.npos;) text.replace(at, 4, kCallOfA);
  return text;
}

/// Checks that it makes no difference where the text is cut.
std::string read_as(const ReplyOptions& options, const std::string& reply,
                    const std::vector<std::string>& stops = {}) {
  std::mt19937 random(1);
  const std::string text = with_calls(reply);
  const GenerationResult first = read_reply(text, options, 1, random, stops);
  for (const std::size_t longest : {3U, 9U, 1'000'000U}) {
    const GenerationResult other = read_reply(text, options, longest, random, stops);
    CHECK(summary_of(other.message) == summary_of(first.message));
    CHECK(other.text == first.text);
  }
  if (stops.empty()) CHECK(first.text == text);
  return summary_of(first.message);
}

TEST_CASE("tool calls are found wherever the text is cut") {
  const std::pair<std::string, std::string> cases[] = {
      {"So:\n<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": 1}}\n</tool_call>\n",
       R"(So:|f{"a": 1})"},
      {"<tool_call>{\"name\": \"f\"}</tool_call>\n<tool_call>{\"name\": \"g\"}</tool_call> Done.",
       "Done.|f{}|g{}"},
      {R"(<tool_call>{"name": "f", "arguments": {"a": "\"</tool_call>\\"}}</tool_call>)",
       R"(|f{"a": "\"</tool_call>\\"})"},
      {R"(<tool_call>{"name": "f", "arguments": "{\"a\": 1}"}</tool_call>)", R"(|f{"a": 1})"},
      {R"(<<tool_call>{"name": "f"})", "<|f{}"},
      {"With <tool_call> tags: CALL", "With <tool_call> tags:|a{}"},
      {"<tool_call>CALL", "<tool_call>|a{}"},
      {R"(<tool_call>{"name": "f"</tool_call>CALL)", R"(<tool_call>{"name": "f"</tool_call>|a{})"}};
  for (const auto& [text, expected] : cases) CHECK(read_as(kInline, text) == expected);
}

TEST_CASE("text that is no whole tool call loses nothing") {
  for (const std::string text :
       {" a < b \n", "x <tool_", "<tool> <tool_call>", " <tool_call>oops</tool_call> y",
        R"(<tool_call>{"name": 1}</tool_call>)", R"(<tool_call>{"name": "f", "argum)",
        R"(<tool_call>{"name": "f"} x</tool_call>)", "<tool_call>[]</tool_call>", " <thin"}) {
    CHECK(read_as(kInline, text) == text);
    CHECK(read_as(kApart, text) == text);
  }
}

TEST_CASE("calls are read only if there are tools, and one only if they may not be parallel") {
  CHECK(read_as({.syntax = kInline.syntax}, "CALL") == with_calls("CALL"));
  ReplyOptions single = kInline;
  single.parallel_tool_calls = false;
  CHECK(read_as(single, R"(CALL<tool_call>{"name": "g"})") == "|a{}");
}

TEST_CASE("a call that the model only thought about is no call") {
  for (const std::string text :
       {"<think>I could CALL, but no.</think>I will not.", "<think>CALL</think>",
        "So. <think>\nCALL\n</think> No.", "<think>a</think><think>CALL</think>"}) {
    CHECK(read_as(kInline, text) == with_calls(text));
    CHECK(read_as(kApart, text).find('|') == std::string::npos);
  }
  CHECK(read_as(kApart, "<think>I could CALL, but no.</think>I will not.") ==
        with_calls("(I could CALL, but no.)I will not."));
  CHECK(read_as(kInline, R"(<think><tool_call>{"na</think>CALL)") ==
        R"(<think><tool_call>{"na</think>|a{})");
  CHECK(read_as(kInline, R"(<tool_call>{"name": "<think>"}</tool_call>CALL.)") ==
        ".|<think>{}|a{}");
}

TEST_CASE("calls with which the model ends its turn count, though the thought is open") {
  CHECK(read_as(kInline, "<think>Easy. CALL") == "<think>Easy.|a{}");
  CHECK(read_as(kApart, "<think>Easy. CALL\nCALL\n") == "(Easy.)|a{}|a{}");
  CHECK(read_as(kApart, "<think>CALL? No: CALL") == with_calls("(CALL? No:)|a{}"));
  CHECK(read_as(kInline, "<think>CALL, but", {","}) == with_calls("<think>CALL"));
}

TEST_CASE("the words on either side of a call stay apart") {
  CHECK(read_as(kInline, "First\nCALL\nthen") == "First\nthen|a{}");
  CHECK(read_as(kInline, "First CALL\nCALL then") == "First then|a{}|a{}");
  CHECK(read_as(kInline, "FirstCALLthen") == "First\nthen|a{}");
}

TEST_CASE("arguments arrive as the model wrote them") {
  const std::string arguments = R"({"n": 100000000000000000001,"x":1.50 , "s": "\u00e9]"})";
  CHECK(read_as(kInline, "<tool_call>{\"argu\\u006dents\" : " + arguments + R"(, "name": "f"})") ==
        "|f" + arguments);
}

TEST_CASE("a thought that the template opened is one") {
  ReplyOptions options = kApart;
  options.starts_in_thought = true;
  CHECK(read_as(options, "hm</think>Yes.") == "(hm)Yes.");
  CHECK(read_as(options, "\na\n\n</b\n</think>\n\n  code\n") == "(a\n\n</b)  code\n");
  options.separate_reasoning = false;
  CHECK(read_as(options, "CALL</think>Yes.") == with_calls("CALL</think>Yes."));

  CHECK(ends_in_thought({"user <think>\n"}, {}));
  CHECK(ends_in_thought({"<think>\nso far", {{8, 14}}}, {}));
  CHECK_FALSE(ends_in_thought({"<think>\n\n</think>\n\n"}, {}));
  CHECK_FALSE(ends_in_thought({"<think><|im_end|>assistant\n", {{0, 7}}}, {}));
}

TEST_CASE("with reasoning apart, stop strings apply to the answer") {
  CHECK(read_as(kApart, "<think>\na END\n</think>\n\nb\nc END", {"END", "\n"}) == "(a END)b");
  CHECK(read_as(kApart, "<thEND", {"hE"}) == "<t");
  CHECK(read_as(kInline, "<think>a END</think>b", {"END"}) == "<think>a ");
  CHECK(read_as(kInline, "xabc", {"abc", "b"}) == "xa");
}

TEST_CASE("tagged values are typed by the tool's schema") {
  const auto typed = [](const std::string& key, const std::string& value) {
    return read_as(options_for("<function= <parameter="),
                   "<tool_call>\n<function=f>\n<parameter=" + key + ">\n" + value +
                       "\n</parameter>\n</function>\n</tool_call>");
  };
  CHECK(typed("s", "12") == R"(|f{"s": "12"})");
  CHECK(typed("s", " a</function></parameter>\n") == R"(|f{"s": " a</function></parameter>\n"})");
  CHECK(typed("n", "100000000000000000001") == R"(|f{"n": 100000000000000000001})");
  CHECK(typed("n", "many") == R"(|f{"n": "many"})");
  CHECK(typed("b", "True") == R"(|f{"b": true})");
  CHECK(typed("o", "None") == R"(|f{"o": null})");
  CHECK(typed("o", "7") == R"(|f{"o": "7"})");
  CHECK(typed("e", "1") == R"(|f{"e": "1"})");
  CHECK(typed("l", "[1]") == R"(|f{"l": [1]})");
  CHECK(typed("unknown", "{}") == R"(|f{"unknown": {}})");
}

TEST_CASE("JSON without tags is a call only if it begins the answer and names a tool") {
  const ReplyOptions llama = options_for(R"(<|start_header_id|> "parameters":)");
  const std::string call = R"({"name": "f", "parameters": {"n": 1}})";
  CHECK(read_as(llama, call + "; " + call) == R"(|f{"n": 1}|f{"n": 1})");
  CHECK(read_as(llama, "So <|python_tag|>" + call) == R"(So|f{"n": 1})");
  CHECK(read_as(llama, "CALL") == "|a{}");
  for (const std::string& text :
       std::vector<std::string>{R"({"name": "f"})", R"({"name": "Bob", "parameters": {}})",
                                "Send " + call, "[1] Notes"}) {
    CHECK(read_as(llama, text) == text);
  }
  CHECK(read_as(kInline, call) == call);
}

TEST_CASE("random mixtures of tags read the same however they are cut") {
  const std::vector<std::string_view> parts = split(
      "CALL~<think>~</think>~<tool_call>~</tool_call>~<~\n~ "
      "~a~{~}~[~]~\"~\\~END~<function=f>~</function>~"
      "<parameter=s>~</"
      "parameter>~<|tool_call>call:f{~}<tool_call|>~<|\"|>~s:~<|channel>thought~<channel|>~<|tool_"
      "call|>",
      '~');
  std::mt19937 random(2);
  for (const std::string_view signs :
       {"", "<function=<parameter=", "<|tool_call><|\"|>", "<|tool_call|><|start_of_role|>"}) {
    for (int round = 0; round < 150; ++round) {
      ReplyOptions options = options_for(signs, round % 2 == 0);
      options.starts_in_thought = round % 3 == 0;
      std::string text;
      for (auto count = random() % 16; count > 0; --count) text += parts[random() % parts.size()];
      CAPTURE(text);
      read_as(options, text,
              round % 5 == 0 ? std::vector<std::string>{"END"} : std::vector<std::string>{});
    }
  }
}

}  // namespace
}  // namespace calrt::test
