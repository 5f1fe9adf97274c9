#include "harness/check.h"
#include "harness/scratch.h"
#include "support/fail.h"
#include "varied_text.h"

namespace calrt::test {
namespace {

// Of two fields with one name, the later counts.
std::string tiny_file(std::string_view fields = {}, std::string_view model_fields = {}) {
  return fmt::format(
      "{{\n\"model\": {{\"type\": \"BPE\", \"vocab\": {{\"a\": 0, \"b\": 1, \"ab\": 4}},\n"
      "\"merges\": [\"a b\"]{}{}}}{}{}}}\n",
      model_fields.empty() ? "" : ",", model_fields, fields.empty() ? "" : ",", fields);
}

Tokenizer tiny(std::string_view fields = {}, std::string_view model_fields = {}) {
  return Tokenizer::parse(tiny_file(fields, model_fields), "tiny.json");
}

Tokenizer tiny_split(std::string_view regex) {
  return tiny(fmt::format(
      R"("pre_tokenizer": {{"type": "Split", "behavior": "Isolated", "pattern": {{"Regex": "{}"}}}})",
      regex));
}

TEST_CASE("merges load as strings and as pairs") {
  const std::vector<Token> expected{1, 4, 0};
  CHECK(tiny(R"("normalizer": null)").encode("baba") == expected);
  CHECK(tiny("", R"("merges": [["a", "b"]])").encode("baba") == expected);
  CHECK(tiny("", R"("merges": ["#version: 0.2", "a b"])").encode("baba") == expected);
}

TEST_CASE("ids may have holes") {
  const Tokenizer tokenizer =
      tiny(R"("added_tokens": [{"id": 6, "content": "!", "special": true}])");
  CHECK(tokenizer.size() == 7);
  const auto missing = tokenizer.missing_ids();
  CHECK(std::vector(missing.begin(), missing.end()) == std::vector<Token>{2, 3, 5});
  CHECK(tokenizer.find("!") == 6U);
  CHECK(!tokenizer.find("ba"));
  CHECK(!tokenizer.find(""));
  CHECK(tokenizer.is_special(6));
  for (const Token absent : {2U, 7U, ~0U}) {
    CHECK(!tokenizer.is_special(absent));
    CHECK(tokenizer.bytes_of(absent).empty());
  }
}

TEST_CASE("a file loads by its path or its folder's, however it was saved") {
  const Scratch folder;
  CHECK_ERROR(Tokenizer::load(folder.path()), BadInput, "tokenizer.json");
  std::string windows = "\xEF\xBB\xBF";
  std::string utf16 = "\xFF\xFE";
  for (const char byte : tiny_file()) {
    windows += byte == '\n' ? "\r\n" : std::string(1, byte);
    utf16 += {byte, '\0'};
  }
  for (const std::string& content : {tiny_file(), windows, utf16}) {
    CHECK(Tokenizer::load(folder.write("tokenizer.json", content)).encode("ab").at(0) == 4);
    CHECK(Tokenizer::load(folder.path()).size() == 5);
  }
  folder.write("tokenizer.json", "version https://git-lfs.github.com/spec/v1\noid sha256:0\n");
  CHECK_ERROR(Tokenizer::load(folder.path()), BadInput, "git lfs pull");
}

TEST_CASE("other components are refused by name") {
  const std::pair<const char*, const char*> cases[] = {
      {R"("model": {"type": "Unigram", "vocab": []})", "Unigram"},
      {R"("model": {"vocab": {}})", "WordPiece"},
      {R"("model": {"type": "BPE", "dropout": 0.1})", "model.dropout"},
      {R"("model": {"type": "BPE", "end_of_word_suffix": "</w>"})", "end_of_word_suffix"},
      {R"("normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}]})", "NFKC"},
      {R"("normalizer": {"type": "Replace", "pattern": {"Regex": "a"}})", "Regex"},
      {R"("pre_tokenizer": {"type": "Whitespace"})", "Whitespace"},
      {R"("pre_tokenizer": {"type": "Split", "behavior": "Kept"})", "Kept"},
      {R"("pre_tokenizer": {"type": "Sequence",
          "pretokenizers": [{"type": "ByteLevel"}, {"type": "Digits"}]})",
       "after ByteLevel"},
      {R"("post_processor": {"type": "RobertaProcessing"})", "RobertaProcessing"},
      {R"("post_processor": {"type": "TemplateProcessing", "single": []})", "one Sequence"},
      {R"("decoder": {"type": "CTC"})", "CTC"},
      {R"("decoder": {"type": "Sequence", "decoders": [{"type": "Fuse"}, {"type": "ByteFallback"}]})",
       "in that order"},
      {R"("decoder": {"type": "Sequence", "decoders": [
          {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 0, "stop": 1}]})",
       "Strip"},
  };
  for (const auto& each : cases)
    CHECK_ERROR(tiny(each.first), Unsupported, "tiny.json", each.second);
}

TEST_CASE("a pattern that PCRE2 would read differently is refused") {
  for (const char* regex : {R"(\\w+)", R"(\\h)", R"(a\\C)", "[a-z&&[^b]]", "[[:alpha:]]", "a{1,2}+",
                            "a{,2}", "(?m:.)", "(*ACCEPT)", "a*"}) {
    CHECK_ERROR(tiny_split(regex), Unsupported, "pre_tokenizer.pattern.Regex");
  }
  CHECK_ERROR(tiny_split("(a"), BadInput, "parenthesis");
  CHECK_ERROR(tiny_split("(a+)+b$|c").encode(std::string(60, 'a') + "bb"), LimitExceeded, "costly");
}

TEST_CASE("backtracking has one budget for a whole text") {
  // Each character costs a million steps, and each match ends the search that paid for it.
  CHECK_ERROR(tiny_split("(?:a|a){1,20}[bc]|a").encode(std::string(200, 'a')), LimitExceeded,
              "costly");
  // The run of a's is tried from each of its characters, and the match behind it is still found.
  const std::string text = std::string(2000, 'a') + "bab";
  CHECK(tiny_split("(?:a|c)+$|b$").encode(text) == tiny_split("b$").encode(text));
  CHECK(tiny_split("b$").encode(text) != tiny_split("c").encode(text));
}

TEST_CASE("a malformed file is refused with the field") {
  CHECK_ERROR(Tokenizer::parse(tiny_file().substr(0, 70), "cut.json"), BadInput, "cut.json:3");
  CHECK_ERROR(Tokenizer::parse("{}", "x"), BadInput, "model");
  CHECK_ERROR(tiny("", R"("vocab": {})"), BadInput, "no tokens");
  CHECK_ERROR(tiny("", R"("vocab": {"a": -1})"), BadInput, "model.vocab.a");
  CHECK_ERROR(tiny("", R"("vocab": {"a": 0, "b": 0})"), BadInput, "both have the id 0");
  CHECK_ERROR(tiny("", R"("merges": ["a b", "b a"])"), BadInput, "model.merges[1]", "ba");
  CHECK_ERROR(tiny("", R"("merges": ["ab"])"), BadInput, "two tokens");
  CHECK_ERROR(tiny("", R"("merges": [["a"]])"), BadInput, "two tokens");
  CHECK_ERROR(tiny(R"("added_tokens": [{"id": 1, "content": "c"}])"), BadInput, "added_tokens[0]");
  CHECK_ERROR(tiny(R"("post_processor": {"type": "TemplateProcessing",
      "single": [{"SpecialToken": {"id": "s"}}], "special_tokens": {"s": {"ids": [2]}}})"),
              BadInput, "no token has the id 2");
}

TEST_CASE("a file beyond a limit is refused") {
  CHECK_ERROR(tiny("", R"("vocab": {"a": 4000000000})"), LimitExceeded, "1048576");
  CHECK_ERROR(tiny("", fmt::format(R"("vocab": {{"{:a<4097}": 0}})", "")), LimitExceeded, "4096");
  CHECK_ERROR(tiny_split(std::string(4097, 'a')), LimitExceeded, "4096");
  std::string steps = R"({"type": "NFC"})";
  for (int i = 0; i < 16; ++i) steps += R"(, {"type": "NFC"})";
  CHECK_ERROR(tiny(R"("normalizer": {"type": "Sequence", "normalizers": [)" + steps + "]}"),
              LimitExceeded, "16 steps");
}

}  // namespace
}  // namespace calrt::test
