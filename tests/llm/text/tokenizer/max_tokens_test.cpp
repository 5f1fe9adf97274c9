#include "harness/check.h"
#include "harness/count_allocations.h"
#include "varied_text.h"

namespace calrt::test {
namespace {

TEST_CASE("max_tokens refuses exactly the texts that have more") {
  for (const char* name : {"gemma", "gpt2", "llama2", "llama3", "no-fallback", "qwen", "smollm2"}) {
    const Tokenizer tokenizer = family(name);
    std::vector<std::string> texts(varied_strings().begin(), varied_strings().begin() + 200);
    // Long words of few tokens: of the longest that there are, and of bytes that have none.
    for (const char letter : {' ', '=', '\x04'}) texts.emplace_back(3000, letter);
    for (const std::string& text : texts) {
      const std::vector<Token> tokens = tokenizer.encode_within({text, {}}, std::nullopt);
      CHECK(tokenizer.encode_within({text, {}}, tokens.size()) == tokens);
      if (!tokens.empty())
        CHECK_ERROR(tokenizer.encode_within({text, {}}, tokens.size() - 1), ContextFull);
    }
  }
}

TEST_CASE("no tokens are made far beyond max_tokens, of many words or of one") {
  const Tokenizer tokenizer = family("qwen");
  for (const std::string_view part : {"a b ", "abab"}) {
    std::string text;
    while (text.size() < 2'000'000) text += part;
    const std::size_t before = bytes_allocated_so_far;
    CHECK_ERROR(tokenizer.encode(text, {.max_tokens = 1000}), ContextFull, "1000 tokens");
    CHECK(bytes_allocated_so_far - before < text.size() / 2);
  }
}

}  // namespace
}  // namespace calrt::test
