#include <random>

#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "text/utf8.h"
#include "varied_text.h"

namespace calrt::test {
namespace {

// What each push() and then finish() append, with a bar after each.
std::string streamed(Detokenizer& detokenizer, const std::vector<Token>& tokens) {
  std::string out;
  for (const Token token : tokens) {
    detokenizer.push(token, out);
    out += '|';
  }
  detokenizer.finish(out);
  return out;
}

TEST_CASE("a character comes out whole, and one that is cut off as U+FFFD") {
  const Scratch folder;
  write_byte_tokenizer(folder.path(), 259);
  Detokenizer bytes(Tokenizer::load(folder.path()));
  CHECK(streamed(bytes, {0xF0, 0x9F, 0x98, 0x8A}) == "|||😊|");
  CHECK(streamed(bytes, {0xF0, 0x9F}) == "||\uFFFD");
  CHECK(streamed(bytes, {0x98, 0xF0, 0x9F, 'a'}) == "\uFFFD|||\uFFFDa|");
  CHECK(streamed(bytes, {0xC3, kImEnd, 9999, 0xA9}) == "|||é|");

  constexpr Token kByte0 = 3;
  Detokenizer fallback(family("llama2"));
  CHECK(streamed(fallback, {kByte0 + 0xF0, kByte0 + 0x9F, kByte0 + 0x98, kByte0 + 0x8A}) ==
        "|||😊|");
  CHECK(streamed(fallback, {kByte0 + 0xF0, kByte0 + 0x9F}) == "||\uFFFD\uFFFD");
}

TEST_CASE("only a text's first space is stripped, and not that of a continuation") {
  const Tokenizer tokenizer = family("llama2");
  const Token the = tokenizer.find("▁the").value();
  CHECK(tokenizer.bytes_of(the) == " the");
  Detokenizer fresh(tokenizer);
  CHECK(streamed(fresh, {1, the, the}) == "|the| the|");
  CHECK(streamed(fresh, {tokenizer.find("▁").value(), the}) == "| the|");
  Detokenizer continuing(tokenizer, {.continues_text = true});
  CHECK(streamed(continuing, {the}) == " the|");
  CHECK(streamed(continuing, {the}) == " the|");
  Detokenizer showing(tokenizer, {.skip_special = false});
  CHECK(streamed(showing, {1, the}) == "<s>| the|");
}

TEST_CASE("any tokens stream as valid UTF-8 that joins to the decoded text") {
  std::mt19937 random(1);
  for (const std::string name : {"qwen", "gemma", "llama2"}) {
    const Tokenizer tokenizer = family(name);
    Detokenizer detokenizer(tokenizer, {.skip_special = false});
    for (int round = 0; round < 500; ++round) {
      std::vector<Token> tokens(random() % 12);
      std::string bytes;
      std::string joined;
      for (Token& token : tokens) {
        token = static_cast<Token>(random() % (tokenizer.size() + 5));
        bytes += tokenizer.bytes_of(token);
        detokenizer.push(token, joined);
        CHECK(find_invalid_utf8(joined) == joined.npos);
      }
      detokenizer.finish(joined);
      CHECK(joined == tokenizer.decode(tokens, false));
      if (name == "qwen") CHECK(joined == to_valid_utf8(bytes));
    }
  }
}

TEST_CASE("an added token decodes as it is written") {
  const Tokenizer tokenizer = family("gpt2", R"("added_tokens": [
      {"id": 1000, "content": "<café>"}, {"id": 1001, "content": "<｜a b｜>"}])");
  CHECK(tokenizer.decode(std::vector<Token>{1000, 1001}) == "<café><｜a b｜>");
}

}  // namespace
}  // namespace calrt::test
