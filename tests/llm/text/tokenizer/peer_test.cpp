// Against the `tokenizers` library, through the digests of testdata/tokenizers/make_expected.py.
#include <future>

#include "harness/check.h"
#include "harness/paths.h"
#include "json/json.h"
#include "varied_text.h"

namespace calrt::test {
namespace {

constexpr std::size_t kBlock = 250;
constexpr std::size_t kLongRun = 131'072;

class Digest {
 public:
  void add(const std::vector<Token>& tokens) {
    for (const Token token : tokens) mix(token);
    mix(~0U);
  }
  void add(const std::string& text) {
    for (const char byte : text) mix(static_cast<unsigned char>(byte));
    mix(~0U);
  }
  std::uint32_t value() const { return value_; }

 private:
  void mix(std::uint32_t number) { value_ = (value_ ^ number) * 16777619U; }

  std::uint32_t value_ = 2166136261U;
};

std::uint32_t digest_block(const Tokenizer& tokenizer, std::size_t block) {
  Digest digest;
  for (const std::string& text : std::span(varied_strings()).subspan(block * kBlock, kBlock)) {
    const auto tokens = tokenizer.encode(text);
    digest.add(tokens);
    digest.add(tokenizer.decode(tokens, true));
    digest.add(tokenizer.decode(tokens, false));
    digest.add(tokenizer.encode(text, {.add_special_tokens = false, .parse_special = false}));
  }
  return digest.value();
}

void check_row(const Tokenizer& tokenizer, const JsonField& row) {
  // The long runs go on a worker thread meanwhile, which also shares the tokenizer.
  const auto long_runs = row.find("long_runs");
  auto worker = std::async(std::launch::async, [&] {
    std::vector<Digest> digests(long_runs ? 3 : 0);
    for (std::size_t i = 0; i < digests.size(); ++i) {
      digests[i].add(tokenizer.encode(std::string(kLongRun, "A \n"[i])));
    }
    return digests;
  });

  const auto blocks = row.at("blocks").elements();
  std::size_t matching = 0;
  while (matching < blocks.size() &&
         digest_block(tokenizer, matching) == blocks[matching].as_uint32()) {
    ++matching;
  }
  CHECK_MESSAGE(matching == blocks.size(), "testdata/tokenizers/compare.py shows the strings");

  const auto digests = worker.get();
  for (std::size_t i = 0; i < digests.size(); ++i) {
    CHECK(digests[i].value() == long_runs->elements()[i].as_uint32());
  }
}

JsonDocument load_expected() {
  return JsonDocument::load(source_path("testdata/tokenizers/expected.json"), 1 << 20);
}

TEST_CASE("every family and option gives the library's ids and text") {
  const JsonDocument expected = load_expected();
  auto rows = expected.root().elements();
  rows.pop_back();
  REQUIRE(rows.size() > 6);
  for (const JsonField& row : rows) {
    const std::string name = row.at("name").as_string();
    const std::string fields = row.find("fields") ? row.at("fields").as_string() : "";
    INFO(name, " ", fields);
    check_row(family(name, fields), row);
  }
}

TEST_CASE("the real SmolLM2 file gives the library's ids and text") {
  const auto folder = real_model();
  if (!folder) return;
  const JsonDocument expected = load_expected();
  check_row(Tokenizer::load(*folder), expected.root().elements().back());
}

}  // namespace
}  // namespace calrt::test
