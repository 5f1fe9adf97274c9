#include <nlohmann/json.hpp>

#include "calrt/llm/generator.h"
#include "calrt/llm/model_text.h"
#include "files/input_file.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"
#include "llm/text/reply/read_reply.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kTaggedVocabulary = 300;

/// The byte tokenizer, with a token for each of Qwen's and Gemma's tags.
Tokenizer tokenizer_with_tags(bool are_special) {
  const std::vector<std::string> tags{"<think>",      "</think>",     "<tool_call>",
                                      "</tool_call>", "<|channel>",   "<channel|>",
                                      "<|tool_call>", "<tool_call|>", "<|\"|>"};
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), kTaggedVocabulary, tags);
  Json file = Json::parse(read_text_file(scratch / "tokenizer.json", 1U << 20));
  Token id = kFirstExtraToken;
  for (const std::string& tag : tags) {
    file["added_tokens"].push_back({{"id", id++}, {"content", tag}, {"special", are_special}});
  }
  return Tokenizer::parse(file.dump(), "tokenizer.json");
}

struct ScriptedModel {
  Tokenizer tokenizer = tokenizer_with_tags(true);
  GenerationRequest request{.prompt = {'P'},
                            .max_new_tokens = 100,
                            .end_ids = {kImEnd},
                            .reply = {.syntax = &reply_syntax_of(""), .tools = "[{}]"}};

  /// The model says `reply` and ends its turn; after a closed thought it can say "Yes." instead.
  GenerationResult generate(const std::string& reply, std::uint32_t speculate = 0) const {
    const FakeOptions script{
        .script = {{request.prompt, tokenizer.encode(reply + "<|im_end|>")},
                   {tokenizer.encode("\n</think>\n\n"), tokenizer.encode("Yes.<|im_end|>")}}};
    FakeModel model({.vocabulary = kTaggedVocabulary, .row_per_token = true, .rewindable = true},
                    script);
    GenerationResult joined;
    GenerationResult result =
        Generator(model.executor, tokenizer, {.speculate = speculate})
            .generate(request, {[&](const Piece& piece) { append_piece(piece, joined); }});
    CHECK(joined.text == result.text);
    CHECK(summary_of(joined.message) == summary_of(result.message));
    return result;
  }
  std::string said(const std::string& reply) const { return summary_of(generate(reply).message); }
};

TEST_CASE_FIXTURE(ScriptedModel, "tags that are special tokens read as plain ones do") {
  const std::string qwen = R"(<think>h<|im_start|>m</think>So<tool_call>{"name": "f"}</tool_call>)";
  const std::string gemma =
      "<|channel>thought\nhm<channel|><|tool_call>call:f{s:<|\"|>1<|\"|>}<tool_call|>";
  for (const bool are_special : {false, true}) {
    tokenizer = tokenizer_with_tags(are_special);
    request.reply = {.syntax = &reply_syntax_of(""), .tools = "[{}]"};
    CHECK(said(qwen) == "<think>hm</think>So|f{}");
    request.reply.separate_reasoning = true;
    CHECK(said(qwen) == "(hm)So|f{}");
    request.reply.syntax = &reply_syntax_of(gemma);
    CHECK(said(gemma) == R"((hm)|f{"s":"1"})");
  }
  request.reply = {};
  CHECK(said("<think>raw</think>") == "raw");
}

TEST_CASE_FIXTURE(ScriptedModel, "a stop string that spells a special token stops") {
  request.stop = {"<|im_start|>"};
  const GenerationResult result = generate("a<|im_start|>b");
  CHECK(result.text == "a");
  CHECK(result.tokens.size() == 2);
  CHECK(result.finish_reason == FinishReason::Stop);
  request.stop = {"\n<|im_start|>user"};
  CHECK(said("a\n<|im_start|>us\n<|im_start|>user b") == "a\nus");
  request.stop = {"end", "ab"};
  CHECK(said("x<|endoftext|>a<|endoftext|>b") == "x");
  request.stop = {"<|im_start|>"};
  request.reply.separate_reasoning = true;
  CHECK(said("<think>a<|im_start|>b</think>c<|im_start|>d") == "(ab)c");
}

TEST_CASE_FIXTURE(ScriptedModel, "a thought that is cut short makes no call") {
  const std::string reply = R"(<think><tool_call>{"name": "f"}</tool_call>)";
  CHECK(said(reply) == "<think>|f{}");
  request.max_new_tokens = tokenizer.encode(reply).size();
  CHECK(said(reply) == reply);

  request.max_new_tokens = 100;
  for (const std::string stop : {"</think>", ";"}) {
    request.end_ids = {kImEnd, tokenizer.encode(stop).at(0)};
    CHECK(said(reply + stop + "No.") == reply);
  }
}

TEST_CASE_FIXTURE(ScriptedModel,
                  "a thought that passes its budget is closed, and the answer comes") {
  request.reply.separate_reasoning = true;
  request.sampling.logprobs = 1;
  request.reply.thinking_budget = 9;
  CHECK(said("<think>short</think>No.") == "(short)No.");
  for (const std::uint32_t speculate : {0U, 4U}) {
    const GenerationResult result = generate("<think>abababababababab</think>No.", speculate);
    CHECK(result.text == "<think>ababababa\n</think>\n\nYes.");
    CHECK(summary_of(result.message) == "(ababababa)Yes.");
    CHECK(result.stats.reasoning_tokens == 1 + 9 + 2);
    CHECK((result.stats.drafted_tokens > 0) == (speculate > 0));
    REQUIRE(result.logprobs.size() == result.tokens.size());
    CHECK(result.logprobs[10].chosen == TokenLogprob{'\n', 0});
  }
  request.reply.thinking_budget = 0;
  request.reply.starts_in_thought = true;
  CHECK(said("long") == "Yes.");
}

TEST_CASE_FIXTURE(ScriptedModel, "the device is given the tokens that close a thought") {
  request.reply = {.syntax = request.reply.syntax, .starts_in_thought = true, .thinking_budget = 0};
  request.end_ids.clear();
  request.max_new_tokens = 10;
  const std::vector<Token> ending = tokenizer.encode("\n</think>\n\n");
  FakeModel model({.vocabulary = kTaggedVocabulary});
  CHECK(Generator(model.executor, tokenizer).generate(request).tokens ==
        ending + formula_tokens(request.prompt + ending, 10 - ending.size(), kTaggedVocabulary));
}

}  // namespace
}  // namespace calrt::test
