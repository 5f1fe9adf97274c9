#include "calrt/llm/chat_template.h"
#include "harness/check.h"

namespace calrt::test {
namespace {

/// The text with «» around what is marked.
std::string show_marks(const MarkedText& prompt) {
  std::string shown;
  std::size_t done = 0;
  for (const auto& [begin, end] : prompt.from_messages) {
    shown +=
        prompt.text.substr(done, begin - done) + "«" + prompt.text.substr(begin, end - begin) + "»";
    done = end;
  }
  return shown + prompt.text.substr(done);
}

TEST_CASE("the caller's bytes stay marked, and no others are") {
  const std::pair<const char*, const char*> cases[] = {
      {"<{{ s }}{{ s }}>{{ '' }}{{ empty }}", "<«a,ba,b»>"},
      {"{{ '<' + s ~ '>' }}{{ (s + '.') * 2 }}", "<«a,b»>«a,b».«a,b»."},
      {"{{ ('<' + s + '>')[:2] }} {{ ('<' + s)[::-1] }} {{ s[1] }}", "<«a» «b,a»< «,»"},
      {"{{ ('<' + s + '>').split(',') | join('|') }}", "<«a»|«b»>"},
      {"{{ ('<' + s + '>').rsplit(',', 1)[0] }}", "<«a»"},
      {"{{ (' ' + s + '. ') | trim }}{{ s.strip('a') }}", "«a,b».«,b»"},
      {"{{ s.replace(',', '<x>') }} {{ '<x>'.replace('x', s) }}", "«a»<x>«b» <«a,b»>"},
      {"{{ ('x' + s) | upper }} {{ s.removeprefix('a') }}", "X«A,B» «,b»"},
      {"{{ s.join(['<', '>']) }}{% for c in s %}{{ c }}.{% endfor %}", "<«a,b»>«a».«,».«b»."},
      {"{{ '<%s>' % s }}{{ '<{}>'.format(s) }}", "<«a,b»><«a,b»>"},
      {"{{ '<' | safe + ('&' + lines | tojson) }}", "<&amp;«&#34;x\\ny&#34;»"},
      {"{{ lines | indent(1) }}", "«x\n» «y»"},
      {"{{ d | tojson }}", R"(«{"k": [1, true, null]}»)"},
      {"{{ d | tojson(indent=0) }}", "«{\n\"k\": [\n1,\ntrue,\nnull\n]\n}»"},
      {"{{ {'own': lines} | tojson }}", R"({"own": «"x\ny"»})"},
      {"{{ [d, 2] }}", "[«{'k': [1, True, None]}», 2]"},
      {"{% for k in d %}<{{ k }}>{% endfor %}{{ d | dictsort | first | first }}", "<«k»>«k»"},
      {"<{{ n }}|{{ n + 1 }}|{{ -n }}|{{ n | string | int }}>", "<«7»|«8»|«-7»|«7»>"},
      {"{% macro m(x) %}<{{ x }}>{% endmacro %}{{ m(s) }}", "<«a,b»>"},
      {"{% set x %}<{{ s }}>{% endset %}{{ namespace(x=x).x }}", "<«a,b»>"},
      {"{{ strftime_now(s) }}", "«a,b»"},
      {"{{ bos_token }}{{ eos_token }}", "<s>«theirs»"},
      {"{{ tools[0] }}", "«t»"},
      {"{{ messages[0] | tojson }}",
       R"({"role": «"r"», "content": «"c"», "tool_calls": [{"id": «"i"», "type": "function", )"
       R"("function": {"name": «"f"», "arguments": «{"a": 1}»}}], "tool_call_id": «"j"», )"
       R"("name": «"n"», "reasoning_content": «"t"»})"},
      {"{{ messages[1] | list }}", "['role', 'content']"},
  };
  const ChatMessage messages[] = {{"r", "c", {{"i", "f", R"({"a":1})"}}, "j", "n", "t"}, {"user"}};
  const ChatOptions options{.tools = R"(["t"])",
                            .variables = R"({"s": "a,b", "empty": "", "lines": "x\ny", "n": 7,
                                             "d": {"k": [1, true, null]}, "eos_token": "theirs"})"};
  for (const auto& [source, expected] : cases) {
    const auto chat =
        ChatTemplate::parse(source, "t", {{"bos_token", "<s>"}, {"eos_token", "</s>"}});
    CHECK(show_marks(chat.render(messages, options)) == expected);
  }
}

TEST_CASE("bytes that are not UTF-8 pass through, marked") {
  const ChatMessage messages[] = {{"user", std::string("\x80 \xFF\0z\xE4", 6)}};
  const auto chat = ChatTemplate::parse("<{{ messages[0].content | trim | lower | list | join }}>");
  CHECK(show_marks(chat.render(messages)) == "<«" + messages[0].content + "»>");
}

}  // namespace
}  // namespace calrt::test
