// Which tokens a constraint allows and forces.
#include <chrono>
#include <string>
#include <vector>

#include "grammar/constrained_text.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/scratch.h"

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

}  // namespace
}  // namespace calrt::test
