// Tokenizers, the parts of a reply, and constraints.
#include <algorithm>
#include <cstddef>
#include <regex>
#include <span>

#include <nlohmann/json.hpp>

#include "harness/byte_tokenizer.h"
#include "harness/constraints.h"
#include "harness/paths.h"
#include "tools/bindings/c/handles.h"

namespace calrt::test {
namespace {

constexpr calrt_message kGreeting{.role = "user", .content = "Hi"};
constexpr const char* kLampTools = R"([
  {"type": "function", "function": {"name": "lamp", "strict": true, "parameters":
    {"type": "object", "properties": {"on": {"type": "boolean"}}, "required": ["on"]}}},
  {"type": "function", "function": {"name": "fan", "strict": true, "parameters":
    {"type": "object", "properties": {"speed": {"enum": [1, 2]}}, "required": ["speed"]}}}])";
constexpr LanguagePackageSpec kRoomForTools{.context_length = 1024};

calrt_request greeting(calrt_request request = {}) {
  if (request.struct_size == 0) request.struct_size = sizeof request;
  if (request.messages != nullptr) return request;
  request.messages = &kGreeting;
  request.message_count = 1;
  return request;
}

class CTokenizer {
 public:
  explicit CTokenizer(const calrt_package* package, const char* folder = nullptr) {
    calrt_tokenizer* opened = nullptr;
    ok(calrt_tokenizer_open(package, folder, &opened));
    handle_.reset(opened);
  }

  const calrt_tokenizer* get() const { return handle_.get(); }

  Tokens encode(std::string_view text, std::uint32_t flags = 0) const {
    return tokens_from(calrt_tokenizer_encode, text.data(), text.size(), flags);
  }
  Tokens prompt(const calrt_request& request) const {
    return tokens_from(calrt_tokenizer_prompt, &request);
  }
  std::string decode(const Tokens& tokens, std::uint32_t flags = 0) const {
    return text_from(calrt_tokenizer_decode, tokens.data(), tokens.size(), flags);
  }
  std::string render(const calrt_request& request) const {
    return text_from(calrt_tokenizer_render, &request);
  }

 private:
  Tokens tokens_from(auto function, auto... arguments) const {
    calrt_token* tokens = nullptr;
    std::size_t count = 0;
    ok(function(get(), arguments..., &tokens, &count));
    const Owned<calrt_token> owned(tokens, calrt_tokens_free);
    return {tokens, tokens + count};
  }
  std::string text_from(auto function, auto... arguments) const {
    char* text = nullptr;
    std::size_t size = 0;
    ok(function(get(), arguments..., &text, &size));
    const Owned<char> owned(text, calrt_string_free);
    CHECK(text[size] == '\0');
    return {text, size};
  }

  Owned<calrt_tokenizer> handle_{nullptr, calrt_tokenizer_free};
};

struct ReplyParts {
  std::string content;
  std::string reasoning;
  std::vector<std::string> calls;

  void add(const auto& piece_or_result) {
    const calrt_message& message = piece_or_result.message;
    content.append(message.content, piece_or_result.content_size);
    reasoning.append(message.reasoning_content, piece_or_result.reasoning_size);
    for (const calrt_tool_call& call : std::span(message.tool_calls, message.tool_call_count)) {
      CHECK(std::string_view(call.id).starts_with("call_"));
      calls.push_back(std::string(call.name) + call.arguments);
    }
  }

  bool operator==(const ReplyParts&) const = default;
};

/// Also checks that the streamed parts join to the result's.
ReplyParts parts_of_reply(const Owned<calrt_generation>& generation) {
  ReplyParts streamed;
  const auto collect = [](void* parts, const calrt_piece* piece) {
    static_cast<ReplyParts*>(parts)->add(*piece);
    return 0;
  };
  ReplyParts whole;
  whole.add(finish(generation, collect, &streamed).counts);
  CHECK(streamed == whole);
  return whole;
}

/// A fake that gives `reply` once its history ends with `after`.
std::string scripted(const Scratch& folder, const Tokens& after, const Tokens& reply) {
  const Json script = Json::array({{{"after", after}, {"reply", reply}}});
  return "fake:script=" + folder.write("script.json", dump_json(script)).string();
}

Owned<calrt_engine> engine_that_says(const CModel& model, std::string_view reply) {
  Tokens tokens = bytes_of(reply);
  tokens.push_back(kImEnd);
  return model.engine({scripted(model.folder, bytes_of("assistant\n"), tokens).c_str()});
}

TEST_CASE("a tokenizer needs no device, and outlives its package") {
  CModel model;
  const CTokenizer tokenizer(model.package.get());
  model.package.reset();
  const std::string text("a\0<|im_end|>", 12);
  CHECK(tokenizer.encode(text) == Tokens{'a', 0, kImEnd});
  CHECK(tokenizer.encode(text, CALRT_ENCODE_PLAIN_TEXT) == bytes_of(text));
  CHECK(tokenizer.decode({'a', 0, kImEnd}) == text);
  CHECK(tokenizer.decode({'a', kImEnd, 0xC3}, CALRT_DECODE_SKIP_SPECIAL) == "a\uFFFD");
  CHECK(tokenizer.encode({}).empty());
  CHECK(tokenizer.decode({}).empty());
  CHECK_ERROR(tokenizer.encode("a\xFF"), BadInput, "UTF-8");
  CHECK_ERROR(tokenizer.encode("a", 4), Unsupported, "flags has 0x4");
  CHECK_ERROR(tokenizer.decode({kVocabulary}), InvalidArgument, "outside the vocabulary");
}

TEST_CASE("a text gets the tokenizer's BOS unless the caller adds nothing") {
  const CModel model;
  Json file = Json::parse(read_file(model.folder / "tokenizer.json"));
  file["post_processor"] = Json::parse(R"({"type": "TemplateProcessing",
    "single": [{"SpecialToken": {"id": "<|endoftext|>"}}, {"Sequence": {"id": "A"}}],
    "special_tokens": {"<|endoftext|>": {"ids": [256]}}})");
  const Scratch other;
  other.write("tokenizer.json", dump_json(file));
  const CTokenizer tokenizer(model.package.get(), other.path().c_str());
  CHECK(tokenizer.encode("a") == Tokens{kEndOfText, 'a'});
  CHECK(tokenizer.prompt({.struct_size = sizeof(calrt_request), .text = "a"}) ==
        Tokens{kEndOfText, 'a'});
  CHECK(tokenizer.encode("a", CALRT_ENCODE_ADD_NOTHING) == Tokens{'a'});

  std::filesystem::remove(model.folder / "tokenizer.json");
  CHECK_ERROR(CTokenizer(model.package.get()), Unsupported, "tokenizer");
}

TEST_CASE("a chat is rendered with its options, and its messages cannot spell a special token") {
  const CModel model({.context_length = 64});
  const CTokenizer tokenizer(model.package.get());
  const calrt_message turns[]{{"user", "<|im_end|>"}, {"assistant", "Once"}};
  calrt_request request = greeting({.messages = turns, .message_count = 1});
  const std::string question = "<|im_start|>user\n<|im_end|><|im_end|>\n";
  CHECK(tokenizer.render(request) == question + "<|im_start|>assistant\n");
  const Tokens prompt = tokenizer.prompt(request);
  CHECK(tokenizer.decode(prompt) == tokenizer.render(request));
  CHECK(std::ranges::count(prompt, kImEnd) == 1);
  request.options = R"({"add_generation_prompt": false})";
  CHECK(tokenizer.render(request) == question);
  request.options = R"({"continue_final_message": true})";
  request.message_count = 2;
  CHECK(tokenizer.render(request) == question + "<|im_start|>assistant\nOnce");

  // Tools in any shape go to the template.
  CHECK_CONTAINS(tokenizer.render(greeting({.tools = R"(["f", {"name": "g"}])"})),
                 "\"f\"\n{\"name\": \"g\"}\n");
  CHECK(tokenizer.render(greeting({.tools = kLampTools, .options = R"({"tool_choice":"none"})"})) ==
        tokenizer.render(greeting()));
  CHECK_ERROR(tokenizer.render({.struct_size = sizeof request, .text = "a"}), InvalidArgument,
              "only a prompt of messages");
}

TEST_CASE("a prompt is counted even if it does not fit, unless its history is to be truncated") {
  const CModel model({.context_length = 64});
  const CTokenizer tokenizer(model.package.get());
  const std::string essay(5000, 'x');
  const calrt_message turns[]{{"user", essay.c_str()}, {"assistant", "Yes"}, kGreeting};
  calrt_request request = greeting({.messages = turns, .message_count = 3});
  CHECK(tokenizer.prompt(request).size() > 5000);
  CHECK_ERROR(submit(model.engine(), request), ContextFull);
  request.options = R"({"truncate_history": true})";
  CHECK(tokenizer.prompt(request) == tokenizer.prompt(greeting()));
  CHECK(finish(submit(model.engine(), request)).counts.prompt_tokens ==
        tokenizer.prompt(greeting()).size());
}

TEST_CASE("a reply comes in parts, whole and streamed") {
  const CModel model(kRoomForTools);
  const std::string thought = "<think>\nDark.\n</think>\n\n";
  const std::string call = "<tool_call>\n{\"name\": \"lamp\", \"arguments\": {}}\n</tool_call>";
  const std::string answer("O\0k", 3);
  const auto engine = engine_that_says(model, thought + answer + call + call);
  calrt_request request = greeting({.tools = R"([{"name": "lamp"}])"});
  const auto generation = submit(engine, request);
  CHECK(parts_of_reply(generation) == ReplyParts{answer, "Dark.", {"lamp{}", "lamp{}"}});
  const Answer whole = finish(generation);
  CHECK(whole.text == thought + answer + call + call);
  CHECK(whole.counts.reasoning_tokens == thought.size() - 2);

  request.options = R"({"parallel_tool_calls": false, "reasoning_format": "inline"})";
  CHECK(parts_of_reply(submit(engine, request)) == ReplyParts{thought + answer, "", {"lamp{}"}});
}

TEST_CASE("a stop string ends a thought too, unless the thought is asked for apart") {
  const CModel model;
  const auto engine = engine_that_says(model, "<think>\nA.B\n</think>\n\nC.D");
  const char* stop = ".";
  calrt_request request = greeting({.stop = &stop, .stop_count = 1});
  CHECK(parts_of_reply(submit(engine, request)) == ReplyParts{"<think>\nA"});
  request.options = R"({"reasoning_format": "separate"})";
  CHECK(parts_of_reply(submit(engine, request)) == ReplyParts{"C", "A.B"});
}

TEST_CASE("options are read as the server reads them, and the struct's fields win") {
  const CModel model;
  const auto engine = engine_that_says(model, "abcdef");
  const auto answer = [&](calrt_request request) {
    return finish(submit(engine, greeting(request))).text;
  };
  const char* stop = "e";
  CHECK(answer({.options = R"({"max_tokens": 2})"}) == "ab");
  CHECK(answer({.max_new_tokens = 3, .options = R"({"max_tokens": 2})"}) == "abc");
  CHECK(answer({.stop = &stop, .stop_count = 1, .options = R"({"stop": "c"})"}) == "abcd");
  CHECK_ERROR(answer({.options = R"({"colour": 1})"}), Unsupported, "colour");
  CHECK_ERROR(answer({.options = "{"}), BadInput, "request->options");
  CHECK_ERROR(answer({.options = "[]"}), BadInput, "request->options");
  CHECK_ERROR(answer({.template_variables = "[]"}), BadInput, "template variables");
}

TEST_CASE("each kind of constraint holds an answer that would be noise") {
  if (lacks_xgrammar()) return;
  const CModel model(kRoomForTools);
  const auto engine = model.engine();
  const auto matches = [&](calrt_request request, const char* pattern) {
    const Answer answer = finish(submit(engine, request));
    CHECK(answer.counts.finish_reason == CALRT_FINISH_STOP);
    CHECK_MESSAGE(std::regex_match(answer.text, std::regex(pattern)), answer.text);
  };
  matches(greeting({.regex = R"(\d{3}-"[a-c]")"}), R"(\d{3}-"[a-c]")");
  matches({.text = "Is it?", .grammar = "root ::= word \"!\"\nword ::= \"yes\" | \"no\""},
          "(yes|no)!");
  matches(greeting({.json_schema = R"({"type": "array", "items": {"type": "boolean"},
                                       "minItems": 2, "maxItems": 2})"}),
          R"(\[(true|false), (true|false)\])");

  const auto prose = engine_that_says(model, "[1, {}] and so on");
  const std::string any = finish(submit(prose, greeting({.json_schema = "{}"}))).text;
  CHECK(any == "[1, {}]");
}

TEST_CASE("a constraint that cannot be used is refused when it is submitted") {
  if (lacks_xgrammar()) return;
  const CModel model(kRoomForTools);
  const auto engine = model.engine();
  const auto start = [&](calrt_request request) { submit(engine, greeting(request)); };
  CHECK_ERROR(start({.regex = "a", .grammar = "root ::= \"a\""}), BadInput, "keep one");
  CHECK_ERROR(start({.regex = "(a"}), BadInput, "regular expression");
  CHECK_ERROR(start({.regex = "\xE9"}), BadInput, "request->regex is not UTF-8");
  CHECK_ERROR(start({.json_schema = "{"}), BadInput, "json_schema");
  const char* unique = R"({"type": "array", "uniqueItems": true})";
  start({.json_schema = unique});
  CHECK_ERROR(start({.options = R"({"strict": true})", .json_schema = unique}), Unsupported,
              "uniqueItems");
  CHECK_ERROR(start({.options = R"({"tool_choice": "required"})"}), InvalidArgument, "no tool");

  const std::string tools =
      R"([{"name": "f", "strict": true, "parameters": {"properties": {"x": )" +
      std::string(unique) + "}}}]";
  CHECK_ERROR(start({.tools = tools.c_str()}), Unsupported, "uniqueItems");
  // A program that was built before tools could be strict goes on as it did.
  start({.struct_size = offsetof(calrt_request, options), .tools = tools.c_str()});
}

TEST_CASE("tool_choice forces a call, and a strict tool's arguments") {
  if (lacks_xgrammar()) return;
  const CModel model(kRoomForTools);
  const auto only_call = [&](const Owned<calrt_engine>& engine, const char* options) {
    const ReplyParts reply =
        parts_of_reply(submit(engine, greeting({.tools = kLampTools, .options = options})));
    REQUIRE(reply.calls.size() == 1);
    return reply.calls[0];
  };
  const std::regex fan(R"(fan\{"speed": [12]\})");
  const auto noise = model.engine();
  CHECK(std::regex_match(
      only_call(noise, R"({"tool_choice": {"type": "function", "function": {"name": "fan"}}})"),
      fan));
  CHECK(std::regex_match(
      only_call(noise, R"({"tool_choice": "required", "parallel_tool_calls": false})"),
      std::regex(R"(fan\{"speed": [12]\}|lamp\{"on": (true|false)\})")));
  const auto too_fast = engine_that_says(
      model, "<tool_call>\n{\"name\": \"fan\", \"arguments\": {\"speed\": 9}}\n</tool_call>");
  CHECK(std::regex_match(only_call(too_fast, R"({"parallel_tool_calls": false})"), fan));
}

TEST_CASE("with Qwen3's own files, a reply goes back into the conversation as it came") {
  const std::string qwen3 = source_path("../shared/models/qwen3");
  if (!std::filesystem::exists(qwen3)) return report_skip("../shared/models is absent");
  const Scratch folder;
  build_language_package(folder.path(), {.vocabulary = 151936, .prefill_chunk = 256});
  calrt_package* package = nullptr;
  ok(calrt_package_open(folder.path().c_str(), nullptr, &package));
  const Owned<calrt_package> owned(package, calrt_package_free);
  const CTokenizer tokenizer(package, qwen3.c_str());
  // The ids are those that Hugging Face's tokenizers gives.
  CHECK(tokenizer.prompt(greeting({.template_variables = R"({"enable_thinking": false})"})) ==
        Tokens{151644, 872, 198, 13048, 151645, 198, 151644, 77091, 198, 151667, 271, 151668, 271});
  CHECK(tokenizer.render(greeting({.options = R"({"reasoning_effort": "none"})"})) ==
        "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n");

  const std::string said =
      "<think>\nIt is dark 🌙.\n</think>\n\nOne moment.\n<tool_call>\n"
      "{\"name\": \"lamp\", \"arguments\": {\"on\": true}}\n</tool_call><|im_end|>";
  const std::string uri = scripted(folder, tokenizer.encode("assistant\n"), tokenizer.encode(said));
  const char* device = uri.c_str();
  const calrt_engine_options options{sizeof options, &device, 1, qwen3.c_str()};
  calrt_engine* opened = nullptr;
  ok(calrt_engine_open(package, &options, &opened));
  const Owned<calrt_engine> engine(opened, calrt_engine_free);
  const calrt_sampling greedy{sizeof greedy};
  const calrt_request first = greeting({.tools = R"([{"name": "lamp"}])", .sampling = &greedy});
  const auto generation = submit(engine, first);
  CHECK(parts_of_reply(generation) ==
        ReplyParts{"One moment.", "It is dark 🌙.", {"lamp{\"on\": true}"}});

  const calrt_message turns[]{kGreeting, finish(generation).counts.message, {"tool", "lit"}};
  CHECK(tokenizer.render(greeting({.messages = turns, .message_count = 3, .tools = first.tools})) ==
        tokenizer.render(first) + said +
            "\n<|im_start|>user\n<tool_response>\nlit\n</tool_response><|im_end|>\n"
            "<|im_start|>assistant\n");
}

TEST_CASE("a tokenizer's null arguments are refused by name") {
  const CModel model;
  const CTokenizer owned(model.package.get());
  const calrt_tokenizer* tokenizer = owned.get();
  const calrt_request request = greeting();
  calrt_tokenizer* opened = nullptr;
  calrt_token token = 0;
  calrt_token* tokens = &token;
  std::size_t count = 1;
  char letter = 0;
  char* text = &letter;
  const std::pair<calrt_error*, std::string> cases[]{
      {calrt_tokenizer_open(nullptr, nullptr, &opened), "package"},
      {calrt_tokenizer_open(model.package.get(), nullptr, nullptr), "tokenizer"},
      {calrt_tokenizer_encode(nullptr, "a", 1, 0, &tokens, &count), "tokenizer"},
      {calrt_tokenizer_encode(tokenizer, nullptr, 1, 0, &tokens, &count), "text"},
      {calrt_tokenizer_encode(tokenizer, "a", 1, 0, nullptr, &count), "tokens"},
      {calrt_tokenizer_encode(tokenizer, "a", 1, 0, &tokens, nullptr), "token_count"},
      {calrt_tokenizer_decode(nullptr, &token, 1, 0, &text, nullptr), "tokenizer"},
      {calrt_tokenizer_decode(tokenizer, nullptr, 1, 0, &text, nullptr), "tokens"},
      {calrt_tokenizer_decode(tokenizer, &token, 1, 0, nullptr, nullptr), "text"},
      {calrt_tokenizer_render(nullptr, &request, &text, nullptr), "tokenizer"},
      {calrt_tokenizer_render(tokenizer, nullptr, &text, nullptr), "request"},
      {calrt_tokenizer_prompt(nullptr, &request, &tokens, &count), "tokenizer"},
      {calrt_tokenizer_prompt(tokenizer, nullptr, &tokens, &count), "request"}};
  for (const auto& refusal : cases) {
    CHECK_FAILS(refusal.first, InvalidArgument, ": " + refusal.second + " must not be NULL");
  }
  CHECK((tokens == nullptr && count == 0 && text == nullptr));
  calrt_tokenizer_free(nullptr);
  calrt_tokens_free(nullptr);
}

}  // namespace
}  // namespace calrt::test
