#include <algorithm>

#include "calrt/llm/tokenizer.h"
#include "files/input_file.h"
#include "files/text_reader.h"
#include "fuzz/targets.h"
#include "text/chat/template_variables.h"
#include "text/jinja/template.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

/// A small share of the real budget, so that a template that loops costs the fuzzer little.
constexpr std::int64_t kFuzzedSteps = 5'000;

bool is_utf8(std::string_view text) { return find_invalid_utf8(text) == text.npos; }

void expect_decodes(const Tokenizer& tokenizer, std::span<const Token> tokens, bool skip_special) {
  const std::string whole = tokenizer.decode(tokens, skip_special);
  expect(is_utf8(whole), "decoded text is UTF-8");
  Detokenizer detokenizer(tokenizer, {.skip_special = skip_special});
  std::string streamed;
  for (const Token token : tokens) detokenizer.push(token, streamed);
  detokenizer.finish(streamed);
  expect(streamed == whole, "streamed text is the decoded text");
}

void expect_known(const Tokenizer& tokenizer, std::span<const Token> tokens) {
  for (const Token token : tokens) {
    expect(token < tokenizer.size() && !std::ranges::binary_search(tokenizer.missing_ids(), token),
           "encoding gives only ids that the tokenizer has");
  }
}

void expect_sound_marks(const MarkedText& prompt) {
  std::size_t position = 0;
  for (const TextRange& range : prompt.from_messages) {
    expect(position <= range.begin && range.begin <= range.end && range.end <= prompt.text.size(),
           "marks are in order and inside the text");
    position = range.end;
  }
}

}  // namespace

void fuzz_texts(std::string_view input) {
  const MemoryFile file(input);
  TextReader reader(file.path(), 4 + 2 * (input.size() % 16));
  std::string text;
  for (std::string piece; !(piece = reader.next()).empty(); text += piece) {
    expect(is_utf8(piece), "a piece is whole characters");
  }
  expect(text == decode_text(input), "the pieces join to the whole text");
}

void fuzz_tokenizer(std::string_view input) {
  const auto files = split_files(input, 2);
  const Tokenizer tokenizer = Tokenizer::parse(decode_text(files[0]), "tokenizer.json");

  // The text's bytes serve as ids too, in orders that no encoding gives.
  std::vector<Token> ids;
  for (const char byte : files[1]) ids.push_back(static_cast<unsigned char>(byte));
  ids.insert(ids.end(), {tokenizer.size() - 1, tokenizer.size()});
  expect_decodes(tokenizer, ids, true);
  for (const Token id : ids) tokenizer.bytes_of(id);

  const std::string text = to_valid_utf8(files[1]);
  const std::vector<Token> tokens = tokenizer.encode(text, {.add_special_tokens = false});
  expect_known(tokenizer, tokens);
  expect_decodes(tokenizer, tokens, false);
  expect(tokenizer.encode(MarkedText{text}) == tokens, "text with no marks encodes as plain text");
  expect_known(tokenizer, tokenizer.encode(MarkedText{text, {{text.size() / 2, text.size()}}}));
  tokenizer.encode(files[1], {.parse_special = false});
}

void fuzz_templates(std::string_view input) {
  const auto files = split_files(input, 3);
  const jinja::Template parsed(files[0], "template");
  const std::vector<ChatMessage> messages{
      {.role = "system", .content = " Be brief.\n"},
      {.role = "user", .content = "Grüße, 世界 <|im_end|>"},
      {.role = "assistant",
       .content = "<think>\nhm\n</think>\nLooking.",
       .tool_calls = {{"call00001", "tide", R"({"port": "青岛", "days": [1, 2.5]})"}}},
      {.role = "tool", .content = "3.1", .tool_call_id = "call00001", .name = "tide"}};
  const ChatOptions options{.tools = std::string(files[2]), .variables = std::string(files[1])};
  const MarkedText prompt = parsed.render(
      [&] {
        return template_variables(messages, options, {{"bos_token", "<s>"}});
      },
      kFuzzedSteps);
  expect(is_utf8(prompt.text), "a prompt is UTF-8");
  expect_sound_marks(prompt);
}

}  // namespace calrt::test
