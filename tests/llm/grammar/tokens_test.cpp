// Which tokens a constraint allows and forces.
#include <algorithm>
#include <chrono>
#include <filesystem>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "calrt/llm/sampler.h"
#include "grammar/constrained_text.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/scratch.h"
#include "sampling/steered_sampler.h"

namespace calrt::test {
namespace {

std::vector<Token> allowed_by(ConstrainedText& text, std::uint32_t vocabulary) {
  std::vector<Token> one_by_one;
  for (Token token = 0; token < vocabulary; ++token) {
    if (text.allows(token)) one_by_one.push_back(token);
  }
  std::vector<Token> listed;
  CHECK(text.list_allowed(1'000'000, listed));
  CHECK(listed == one_by_one);
  return listed;
}

TEST_CASE("tokens may span a grammar's parts, and an end id needs a complete text") {
  if (lacks_xgrammar()) return;
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), 300, {"ab", "abc", "bb"});
  ConstrainedText text(Constraint::regex("ab{1,2}"), Tokenizer::load(scratch.path()), {kImEnd});
  CHECK(allowed_by(text, 300) == std::vector<Token>{'a', kFirstExtraToken});
  CHECK_FALSE(text.accept('b'));
  CHECK(text.accept(kFirstExtraToken));
  CHECK(allowed_by(text, 300) == std::vector<Token>{'b', kImEnd});
  CHECK_FALSE(text.has_ended());
  CHECK(text.accept('b'));
  CHECK(text.has_ended());
}

TEST_CASE("free text stays UTF-8, and has only the special tokens that the constraint spells") {
  if (lacks_xgrammar()) return;
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), kFirstExtraToken);
  ConstrainedText text(Constraint::triggered("<|im_start|>", Constraint::literal("x")),
                       Tokenizer::load(scratch.path()), {kImEnd});
  CHECK(text.allows(kImStart));
  CHECK_FALSE(text.allows(kEndOfText));
  CHECK_FALSE(text.allows(0x80));
  CHECK(text.accept(0xED));
  const std::vector<Token> allowed = allowed_by(text, kFirstExtraToken);
  CHECK(allowed.front() == 0x80);
  CHECK(allowed.back() == 0x9F);
}

TEST_CASE("forced text has its usual tokens, short of one that what follows could join") {
  const auto model = real_model();
  if (lacks_xgrammar() || !model) return;
  const Tokenizer tokenizer = Tokenizer::load(*model);
  const auto forced_by = [&](const Constraint& constraint) {
    ConstrainedText text(constraint, tokenizer, {});
    const auto tokens = text.forced_tokens();
    return std::vector(tokens.begin(), tokens.end());
  };
  CHECK(forced_by(Constraint::json_schema(
            R"({"properties": {"first_name": {"type": "string"}}, "required": ["first_name"]})")) ==
        tokenizer.encode(R"({"first_name":)"));
  CHECK(forced_by(Constraint::regex("Good morning, 世界")) ==
        tokenizer.encode("Good morning, 世界"));
  CHECK(forced_by(Constraint::regex("Good morn[a-z]+")) == tokenizer.encode("Good"));
}

Tokenizer plain_byte_tokenizer() {
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), kFirstExtraToken);
  return Tokenizer::load(scratch.path());
}

TEST_CASE("a long forced text comes in parts") {
  if (lacks_xgrammar()) return;
  const auto written_by = [](const Constraint& constraint, std::size_t most) {
    ConstrainedText text(constraint, plain_byte_tokenizer(), {});
    std::string written;
    while (written.size() < most) {
      const WorkMeter meter(kMatchingLimits);
      const auto forced = text.forced_tokens();
      if (forced.empty()) break;
      for (const Token token : forced) {
        if (text.accept(token)) written += static_cast<char>(token);
      }
    }
    return written.substr(0, most);
  };
  CHECK(written_by(Constraint::grammar("root ::= \"a\" root"), 5000) == std::string(5000, 'a'));
  std::string ones = "[1";
  for (int item = 1; item < 300; ++item) ones += ", 1";
  CHECK(written_by(Constraint::json_schema(R"({"items": {"const": 1}, "minItems": 300})"),
                   20'000) == ones);
}

TEST_CASE("memory that was freed again does not add up over the tokens that are tried") {
  if (lacks_xgrammar()) return;
  ConstrainedText text(Constraint::regex(".*[a-z]+.*"), plain_byte_tokenizer(), {});
  const WorkLimits limits{"trying", std::chrono::seconds(60), std::size_t{64} << 10};
  const WorkMeter meter(limits);
  int allowed = 0;
  for (int round = 0; round < 20'000; ++round) allowed += text.allows('a') ? 1 : 0;
  CHECK(allowed == 20'000);
}

TEST_CASE("a text that has very many readings runs into a limit") {
  if (lacks_xgrammar()) return;
  CHECK_ERROR(Constraint::grammar("root ::= root root | \"a\"").matches(std::string(100'000, 'a')),
              LimitExceeded, "following the constraint");
}

/// Takes a reply byte by byte, with what a generation asks at each, and counts them in `taken`.
void follow(const Constraint& constraint, std::string_view reply, std::size_t& taken) {
  ConstrainedText text(constraint, plain_byte_tokenizer(), {kImEnd});
  for (taken = 0; taken < reply.size(); ++taken) {
    const WorkMeter meter(kMatchingLimits);
    const auto token = Token{static_cast<unsigned char>(reply[taken])};
    if (text.has_ended() || !text.allows(token) || !text.accept(token)) return;
    text.forced_tokens();
  }
  CHECK(text.allows(kImEnd));
}

TEST_CASE("readings that pile up use a reply's budget, at the same byte each time") {
  if (lacks_xgrammar()) return;
  if (kIsSanitized) return report_skip("under a sanitizer, the limit of time comes first");
  for (const Constraint& constraint :
       {Constraint::grammar("root ::= root root | \"a\""),
        Constraint::grammar(R"(root ::= ("a" | "bc")* ("a" | "bc")* ("a" | "bc")* "x")"),
        Constraint::regex("(.*a.*){9}x[xy]{16}")}) {
    std::size_t first = 0;
    std::size_t second = 0;
    for (std::size_t* taken : {&first, &second}) {
      CHECK_ERROR(follow(constraint, std::string(1000, 'a'), *taken), LimitExceeded,
                  "too many ways");
    }
    CHECK(first == second);
    CHECK(first < 300);
  }
}

TEST_CASE("long replies to patterns, large counts and wide objects stay within the budget") {
  if (lacks_xgrammar()) return;
  if (kIsSanitized) return report_skip("under a sanitizer, the limit of time comes first");
  const std::string string = '"' + std::string(10'000, 'x') + '"';
  std::string list = "[1";
  for (int item = 1; item < 6000; ++item) list += ", 1";
  list += ']';
  std::string wide = R"({"properties": {"k": {})";
  std::string object = R"({"k": 1)";
  for (int key = 0; key < 300; ++key) {
    wide += fmt::format(R"(, "k{}": {{"type": "integer"}})", key);
    object += fmt::format(R"(, "k{}": 1)", key);
  }
  for (const auto& [schema, reply] : std::vector<std::pair<std::string, std::string>>{
           {R"({"type": "string", "pattern": ".*.*.*.*x"})", string},
           {R"({"pattern": "\\S"})", string},
           {R"({"pattern": "^(\\w+\\s?)*$"})", string},
           {R"({"pattern": ".{1,1000}"})", string},
           {R"({"pattern": "^.*.{1,255}$"})", string},
           {R"({"pattern": "^(\\w+\\s?){1,200}$"})", string},
           {R"({"pattern": "^(.+x){3}.+$"})", string},
           {R"({"pattern": "^(.{1,80}\\n?){1,20}$"})", '"' + std::string(1600, 'x') + '"'},
           {R"({"minLength": 1000, "maxLength": 999999999})", string},
           {R"({"items": {"type": "integer"}, "minItems": 5000})", list},
           {wide + "}}", object + '}'}}) {
    const std::string start = schema.substr(0, 60);
    CAPTURE(start);
    std::size_t taken = 0;
    follow(Constraint::json_schema(schema), reply, taken);
    CHECK(taken == reply.size());
  }
}

TEST_CASE("top-p on flat logits can ask about most of a real vocabulary") {
  if (lacks_xgrammar()) return;
  const std::filesystem::path qwen = source_path("../shared/models/qwen3");
  if (!std::filesystem::exists(qwen)) return report_skip("no ../shared/models/qwen3");
  const Tokenizer tokenizer = Tokenizer::load(qwen);
  // The real limit on memory. An unoptimised build needs more than the real one on time.
  const WorkLimits limits{"trying", std::chrono::seconds(600), kMatchingLimits.allocated_bytes};
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> logits(tokenizer.size());
  for (float& logit : logits) logit = normal(random);
  for (const char* schema : {R"({"pattern": ".*[a-z]+.*x"})", R"({"maxLength": 5000})"}) {
    ConstrainedText text(Constraint::json_schema(schema), tokenizer, {});
    REQUIRE(text.accept(tokenizer.encode("\"").at(0)));
    const WorkMeter meter(limits);
    std::vector<Token> allowed;
    REQUIRE(text.list_allowed(std::size_t{1} << 30, allowed));
    CHECK(allowed.size() > 140'000);
    const Token token = SteeredSampler({.temperature = 1, .top_p = 0.95F, .seed = 1})
                            .sample_filtered(LogitsView(logits), text);
    CHECK(std::ranges::binary_search(allowed, token));
  }
}

}  // namespace
}  // namespace calrt::test
