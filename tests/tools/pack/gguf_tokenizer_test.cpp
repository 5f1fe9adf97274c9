#include "pack/readers/gguf_tokenizer.h"

#include "calrt/llm/model_text.h"
#include "harness/process.h"
#include "json/json.h"
#include "llm/text/tokenizer/varied_text.h"
#include "model_copy.h"

namespace calrt::test {
namespace {

using tools::GgufFile;

/// What llama.cpp's converter keeps of a tokenizer.json.
GgufFile converted_tokenizer(const std::filesystem::path& path, const std::string& pre) {
  const auto document = JsonDocument::load(path, 1U << 26);
  GgufFile::Texts tokens;
  GgufFile::Numbers types;
  const auto define = [&](const JsonField& field, std::string_view text, double type) {
    const std::size_t id = field.as_uint32();
    tokens.resize(std::max(tokens.size(), id + 1));
    types.resize(tokens.size());
    tokens[id] = text;
    types[id] = type;
  };
  const JsonField model = document.root().at("model");
  for (const auto& [text, id] : model.at("vocab").members()) define(id, text, 1);
  for (const JsonField& added : document.root().at("added_tokens").elements()) {
    define(added.at("id"), added.at("content").as_string(), added.at("special").as_bool() ? 3 : 4);
  }
  GgufFile::Texts merges;
  for (const JsonField& merge : model.at("merges").elements()) {
    merges.push_back(merge.is_string()
                         ? merge.as_string()
                         : merge.elements()[0].as_string() + " " + merge.elements()[1].as_string());
  }
  return {.path = "x.gguf",
          .metadata = {{"tokenizer.ggml.model", pre == "gemma4" ? pre : "gpt2"},
                       {"tokenizer.ggml.pre", pre},
                       {"tokenizer.ggml.bos_token_id", std::uint64_t{pre == "gemma4" ? 1U : 1000U}},
                       {"tokenizer.ggml.tokens", tokens},
                       {"tokenizer.ggml.token_type", types},
                       {"tokenizer.ggml.merges", merges}}};
}

GgufFile converted_family(const std::string& name, const std::string& pre) {
  return converted_tokenizer(source_path("testdata/tokenizers/" + name + ".json"), pre);
}

Tokenizer tokenizer_in(const GgufFile& file) {
  return Tokenizer::parse(tools::tokenizer_from_gguf(file).tokenizer_json, "converted");
}

void check_same_tokenizer(const Tokenizer& converted, const Tokenizer& original) {
  CHECK(converted.size() == original.size());
  for (const std::string& text : std::span(varied_strings()).first(1000)) {
    CAPTURE(text);
    const auto ids = original.encode(text);
    REQUIRE(converted.encode(text) == ids);
    REQUIRE(converted.decode(ids) == original.decode(ids));
    REQUIRE(converted.encode(text, {.parse_special = false}) ==
            original.encode(text, {.parse_special = false}));
  }
}

TEST_CASE("a GGUF file's tokenizer gives the ids and text of the original") {
  for (const auto& names : {std::pair{"gpt2", "gpt-2"},
                            {"smollm2", "smollm"},
                            {"llama3", "llama-bpe"},
                            {"qwen", "qwen2"},
                            {"gemma", "gemma4"}}) {
    INFO(std::string(names.second));
    check_same_tokenizer(tokenizer_in(converted_family(names.first, names.second)),
                         family(names.first));
  }
}

TEST_CASE("Qwen3's real vocabulary comes through a GGUF file") {
  const auto path = source_path("../shared/models/qwen3/tokenizer.json");
  if (!std::filesystem::exists(path)) return report_skip("Qwen3's is not in ../shared/models");
  check_same_tokenizer(tokenizer_in(converted_tokenizer(path, "qwen2")), Tokenizer::load(path));
}

TEST_CASE("a GGUF file's flags go before its family's ways") {
  GgufFile file = converted_family("llama3", "llama-bpe");
  CHECK(tokenizer_in(file).encode("") == std::vector<Token>{1000});
  CHECK(tokenizer_in(file).encode("e\u0301") != tokenizer_in(file).encode("\u00E9"));
  file.metadata["tokenizer.ggml.add_bos_token"] = std::uint64_t{0};
  file.metadata["tokenizer.ggml.add_eos_token"] = std::uint64_t{1};
  file.metadata["tokenizer.ggml.eos_token_id"] = std::uint64_t{1001};
  file.metadata["tokenizer.ggml.normalizer.nfc"] = std::uint64_t{1};
  CHECK(tokenizer_in(file).encode("") == std::vector<Token>{1001});
  CHECK(tokenizer_in(file).encode("e\u0301") == tokenizer_in(file).encode("\u00E9"));
}

TEST_CASE("Gemma 4's markers are special again, and end a reply by their spelling") {
  GgufFile file = converted_family("gemma", "gemma4");
  for (const char* marker : {"<|tool_response>", "<tool_call|>"}) {
    std::get<GgufFile::Texts>(file.metadata["tokenizer.ggml.tokens"]).emplace_back(marker);
    std::get<GgufFile::Numbers>(file.metadata["tokenizer.ggml.token_type"]).push_back(4);
  }
  CHECK(tokenizer_in(file).is_special(1263));
  CHECK(tools::tokenizer_from_gguf(file).end_ids == std::vector<Token>{3, 1262});
}

TEST_CASE("another tokenizer, or a damaged one, is refused by name") {
  struct Case {
    std::string key;
    GgufFile::Value value;
    ErrorCode code;
    std::string_view message;
  };
  const GgufFile clean = converted_family("llama3", "llama-bpe");
  const auto tokens_with = [&](const std::string& last) {
    auto tokens = std::get<GgufFile::Texts>(clean.metadata.at("tokenizer.ggml.tokens"));
    tokens.back() = last;
    return tokens;
  };
  const Case cases[] = {
      {"model", "llama", ErrorCode::Unsupported, "SentencePiece"},
      {"model", "bert", ErrorCode::Unsupported, "bert"},
      {"pre", "falcon", ErrorCode::Unsupported, "falcon"},
      {"add_space_prefix", std::uint64_t{1}, ErrorCode::Unsupported, "add_space_prefix"},
      {"normalizer.lowercase", std::uint64_t{1}, ErrorCode::Unsupported, "lowercase"},
      {"bos_token_id", std::uint64_t{5000}, ErrorCode::BadInput, "bos_token_id"},
      {"merges", GgufFile::Texts{}, ErrorCode::BadInput, "merges"},
      {"merges", GgufFile::Texts{"no such"}, ErrorCode::BadInput, "merges[0]"},
      {"token_type", GgufFile::Numbers{1}, ErrorCode::BadInput, "token_type"},
      {"tokens", GgufFile::Numbers{1}, ErrorCode::BadInput, "array of strings"},
      {"tokens", tokens_with("<|begin_of_text|>"), ErrorCode::BadInput, "twice"},
      {"tokens", tokens_with("\xFF"), ErrorCode::BadInput, "token 1001"},
  };
  for (const Case& entry : cases) {
    GgufFile file = clean;
    file.metadata["tokenizer.ggml." + entry.key] = entry.value;
    check_error([&] { tools::tokenizer_from_gguf(file); }, entry.code, {"x.gguf", entry.message},
                __FILE__, __LINE__);
  }
}

TEST_CASE("one GGUF file is enough for a chat") {
  const Scratch scratch;
  const Outcome packing = run("calrt-pack", {weight_file("chat.gguf"), scratch / "out"});
  REQUIRE(packing.status == 0);
  CHECK(packing.err == "");
  const auto text = ModelText::load(load_calbin(scratch / "out"));
  check_same_tokenizer(text.required_tokenizer(), family("llama3"));
  CHECK(text.end_ids == std::vector<Token>{1001});

  const std::vector<ChatMessage> chat = {{.role = "user", .content = "Hello"}};
  CHECK(text.request_for_chat(chat).prompt == family("llama3").encode("Hello<|eot_id|>"));
  const char* tools = R"([{"type": "function", "function": {"name": "look"}}])";
  CHECK(text.request_for_chat(chat, {.tools = tools}).prompt ==
        family("llama3").encode("Hello<|eot_id|>look"));
  CHECK(run("calrt-run", {scratch / "out", "--prompt", "Hello", "--max-new-tokens", "4"}).status ==
        0);
}

TEST_CASE("a GGUF file with another tokenizer is packed without it, or with --tokenizer's") {
  const Scratch scratch;
  const auto source = scratch.write(
      "m.gguf", replaced(read_file(weight_file("chat.gguf")), "llama-bpe", "command-r"));
  const Outcome alone = run("calrt-pack", {source, scratch / "alone"});
  CHECK(alone.status == 0);
  CHECK_CONTAINS(alone.err, "command-r");
  CHECK_CONTAINS(alone.err, "get tokenizer.json and tokenizer_config.json from the model");
  CHECK_CONTAINS(alone.err, "give --tokenizer");
  CHECK_FALSE(names_in(scratch / "alone").contains("tokenizer.json"));

  const std::string tokenizer = read_file(source_path("testdata/tokenizers/gpt2.json"));
  const auto folder = scratch.write("text/tokenizer.json", tokenizer).parent_path();
  CHECK(run("calrt-pack", {source, scratch / "given", "--tokenizer", folder}).err == "");
  CHECK(read_file(scratch / "given/tokenizer.json") == tokenizer);
}

}  // namespace
}  // namespace calrt::test
