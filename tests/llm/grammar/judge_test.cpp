// Random walks through schemas, with the `jsonschema` package as the judge of what they write.
#include <random>

#include <nlohmann/json.hpp>

#include "calrt/llm/generator.h"
#include "calrt/llm/sampler.h"
#include "calrt/llm/tool_constraint.h"
#include "grammar/constrained_text.h"
#include "grammar/spaced_json.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/fake_model.h"
#include "harness/process.h"
#include "sampling/steered_sampler.h"
#include "text/reply/reply_syntax.h"
#include "text/text.h"

namespace calrt::test {
namespace {

class Jury {
 public:
  Jury() {
    write_byte_tokenizer(scratch_.path(), kFirstExtraToken);
    tokenizer_ = Tokenizer::load(scratch_.path());
    // Quotes and brackets are likely, so that texts end, and so are the bytes that make trouble.
    for (const char byte : std::string_view("0123456789abu\\\t"))
      logits_[static_cast<Token>(byte)] = 2;
    for (const char byte : std::string_view("\"]},")) logits_[static_cast<Token>(byte)] = 4.5F;
    logits_[kImEnd] = 4.5F;
  }

  /// Writes texts for a schema, unless it has a keyword that is not enforced.
  bool hear(const std::string& schema, bool is_strict, int walks) {
    const Constraint constraint = Constraint::json_schema(schema, {.strict = is_strict});
    if (!Constraint::json_schema(schema).check().empty()) return false;
    for (; walks > 0; --walks) {
      ConstrainedText text(constraint, *tokenizer_, {kImEnd});
      SteeredSampler sampler({.temperature = 1, .seed = ++seed_});
      std::string written;
      while (written.size() < 1000) {
        const Token token = sampler.sample_filtered(LogitsView(logits_), text);
        if (token == kImEnd) {
          record(schema, written);
          break;
        }
        REQUIRE(text.accept(token));
        written += static_cast<char>(token);
      }
    }
    return true;
  }

  void record(const std::string& schema, const std::string& text) {
    lines_ += dump_json(Json::array({schema, text})) + '\n';
    ++finished;
  }

  void judge() const {
    const std::filesystem::path python = source_path("build/venv/bin/python");
    if (!std::filesystem::exists(python)) return report_skip("no build/venv; run tools/test.sh");
    const Outcome verdict =
        run(python.string(), {source_path("tests/llm/grammar/judge.py")}, lines_);
    CHECK_MESSAGE(verdict.status == 0, verdict.err);
    CHECK(verdict.out == "");
  }

  int finished = 0;

 private:
  Scratch scratch_;
  std::optional<Tokenizer> tokenizer_;
  std::vector<float> logits_ = std::vector<float>(kFirstExtraToken);
  std::uint64_t seed_ = 0;
  std::string lines_;
};

/// Schemas whose keywords meet in ways that nobody planned.
Json random_schema(std::mt19937& random, int depth) {
  const auto number = [&](int below) { return static_cast<int>(random() % below); };
  const auto inner = [&] { return depth > 0 ? random_schema(random, depth - 1) : Json(true); };
  const auto name = [&] { return std::string(1, static_cast<char>('a' + number(3))); };
  const Json types = {"object", "array", "string", "integer", "number", "null"};
  const Json values = {1, 2.5, "a", "abb", nullptr, Json::array({1}), {{"a", 1}}};
  Json schema = Json::object();
  for (int count = 1 + number(4); count > 0; --count) {
    switch (number(20)) {
      case 0:
        schema["type"] = types[number(6)];
        break;
      case 1:
        schema["type"] = Json::array({types[number(3)], types[3 + number(3)]});
        break;
      case 2:
        schema["enum"] = Json::array({values[number(7)], values[number(7)]});
        break;
      case 3:
      case 4:
        schema["properties"][name()] = inner();
        break;
      case 5:
        schema["required"] = Json::array({name()});
        break;
      case 6:
        schema["additionalProperties"] = number(2) == 0 ? Json(false) : inner();
        break;
      case 7:
        schema["patternProperties"] = {{number(2) == 0 ? "^[ab]$" : "^u", inner()}};
        break;
      case 8:
        schema["items"] = inner();
        break;
      case 9:
        schema["prefixItems"] = Json::array({inner(), inner()});
        break;
      case 10:
        schema[std::array{"minItems", "maxItems"}.at(number(2))] = number(4);
        break;
      case 11:
        schema[std::array{"minLength", "maxLength"}.at(number(2))] = number(4);
        break;
      case 12:
        schema[std::array{"minProperties", "maxProperties"}.at(number(2))] = number(3);
        break;
      case 13:
        schema[std::array{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}.at(
            number(4))] = (number(41) - 20) / 4.0;
        break;
      case 14:
        schema["multipleOf"] = 2 + number(3);
        break;
      case 15:
        schema["pattern"] = std::array{"^a.b$", "b+", "^[^a]{2}"}.at(number(3));
        break;
      case 16:
        schema["propertyNames"] = {{"maxLength", 1}};
        break;
      default:
        schema[std::array{"anyOf", "oneOf", "allOf"}.at(number(3))] =
            Json::array({inner(), inner()});
    }
  }
  return schema;
}

TEST_CASE("what random schemas let through is valid") {
  if (lacks_xgrammar()) return;
  Jury jury;
  std::mt19937 random(1);
  for (int round = 0; round < 400; ++round) {
    const std::string schema = dump_json(random_schema(random, 2));
    CAPTURE(schema);
    try {
      jury.hear(schema, round % 2 == 0, 5);
    } catch (const Error& error) {
      CHECK_CONTAINS(error.what(), "allows no value");
    }
  }
  CHECK(jury.finished > 1000);
  jury.judge();
}

TEST_CASE("what formats and recursive schemas let through is valid") {
  if (lacks_xgrammar()) return;
  Jury jury;
  for (const char* format : {"date", "time", "date-time", "duration", "email", "hostname", "ipv4",
                             "ipv6", "uri", "uri-reference", "uuid", "json-pointer"}) {
    CHECK(jury.hear(dump_json({{"format", format}}), true, 20));
  }
  CHECK(jury.hear(R"({"properties": {"v": {"const": 1}, "more": {"items": {"$ref": "#"}}}})", true,
                  20));
  CHECK(jury.hear(R"({"$ref": "#/$defs/a~1b%20", "minItems": 1, "$defs": {"a/b ":
      {"type": ["array", "null"], "items": {"$ref": "#/$defs/a~1b%20"}}}})",
                  true, 20));
  CHECK(jury.finished > 250);
  jury.judge();
}

TEST_CASE("strict calls are generated and read back as valid ones, in each family's format") {
  if (lacks_xgrammar()) return;
  // The model writes noise, and likes the tags that could end a value or a call early.
  const std::vector<std::string> tags{"\n</parameter>\n", "</parameter><parameter=a>",
                                      "</parameter></function>", "</tool_call>",
                                      std::string(kGemmaQuote)};
  constexpr LanguagePackageSpec kSpec{.vocabulary = kFirstExtraToken + 5, .context_length = 1024};
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), kSpec.vocabulary, tags);
  FakeModel model(kSpec);
  Generator generator(model.executor, Tokenizer::load(scratch.path()));
  SamplingOptions sampling{.temperature = 20, .logit_bias = {{kImEnd, 100}}};
  for (Token tag = kFirstExtraToken; tag < kSpec.vocabulary; ++tag) {
    sampling.logit_bias.push_back({tag, 80});
  }
  for (const char byte : std::string_view("\"]},:")) {
    sampling.logit_bias.push_back({static_cast<Token>(byte), 70});
  }

  Jury jury;
  for (const char* signs :
       {R"(<tool_call> {"name":)", "<function= <parameter=", R"(<|tool_call> <|"|>)",
        "<|tool_call|> <|start_of_role|>", R"(<|start_header_id|> "parameters":)"}) {
    const ReplySyntax& syntax = reply_syntax_of(signs);
    CAPTURE(syntax.family);
    std::mt19937 random(2);
    const int before = jury.finished;
    for (int round = 0; round < 40; ++round) {
      const Json schema = {
          {"type", "object"},
          {"properties", {{"a", random_schema(random, 1)}, {"b", {{"minLength", 2}}}}},
          {"required", Json::array({"a", "b"})}};
      CAPTURE(dump_json(schema));
      const Json tool = {{"name", "f"}, {"strict", true}, {"parameters", schema}};
      GenerationRequest request{.prompt = {1, 2}, .end_ids = {kImEnd}};
      request.max_new_tokens = 400;
      request.sampling = sampling;
      request.sampling.seed = random();
      request.reply = {.syntax = &syntax, .tools = dump_json(Json::array({tool}))};
      const ToolChoice choice{.required = true, .name = round % 2 == 0 ? "f" : ""};
      try {
        request.constraint = constraint_for_tools(request.reply, choice);
        request.constraint->check();
      } catch (const Error& error) {
        if (error.code() != ErrorCode::Unsupported) CHECK_CONTAINS(error.what(), "allows no value");
        continue;
      }
      const GenerationResult result = generator.generate(request);
      if (result.finish_reason != FinishReason::Stop) continue;
      CAPTURE(result.text);
      CHECK(result.message.content == "");
      CHECK_FALSE(result.message.tool_calls.empty());
      for (const ToolCall& call : result.message.tool_calls) {
        CHECK(call.name == "f");
        jury.record(dump_json(schema), call.arguments);
      }
    }
    CHECK(jury.finished - before > 15);
  }
  jury.judge();
}

TEST_CASE("real schemas accept their valid documents and no others") {
  if (lacks_xgrammar()) return;
  const std::filesystem::path file = source_path("../shared/schemas.jsonl");
  if (!std::filesystem::exists(file)) return report_skip("no ../shared/schemas.jsonl");
  Jury jury;
  double schemas = 0;
  double whole = 0;
  const std::string text = read_file(file);
  for (const std::string_view line : split(trim(text), '\n')) {
    const Json entry = Json::parse(line);
    const std::string schema = dump_json(entry["schema"]);
    const std::string name = entry["name"];
    CAPTURE(name);
    const bool is_enforced = jury.hear(schema, true, 1);
    bool accepts_all = true;
    for (const Json& test : entry["tests"]) {
      const std::string document = dump_spaced_json(test["data"]);
      if (test["valid"]) {
        accepts_all &= Constraint::json_schema(schema).matches(document);
      } else if (is_enforced) {
        CHECK_FALSE_MESSAGE(Constraint::json_schema(schema).matches(document), document);
        CHECK_FALSE(Constraint::json_schema(schema, {.strict = true}).matches(document));
      }
    }
    ++schemas;
    whole += accepts_all ? 1 : 0;
  }
  CHECK(whole / schemas >= 0.95);
  CHECK(jury.finished > 150);
  jury.judge();
}

}  // namespace
}  // namespace calrt::test
