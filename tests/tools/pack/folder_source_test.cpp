// Hugging Face folders: config.json and safetensors.

#include <sys/stat.h>

#include "calrt/llm/model_text.h"
#include "model_copy.h"
#include "pack/readers/safetensors.h"
#include "pack/source_model.h"

namespace calrt::test {
namespace {

tools::TensorTable parse_safetensors_bytes(const std::string& bytes) {
  return tools::parse_safetensors(
      ByteSource::in_memory(std::as_bytes(std::span(bytes)), "x.safetensors"));
}

TEST_CASE("a setting that would change the arithmetic is refused by name") {
  const std::pair<std::string, std::string_view> settings[] = {
      {R"("model_type": "gemma3n")", "gemma3n"},
      {R"("model_type": "qwen2_moe")", "qwen2_moe"},
      {R"("model_type": "")", "architecture"},
      {R"("is_causal": false)", "is_causal"},
      {R"("per_layer_config": {"1": {"head_dim": 8}})", "per_layer_config"},
      {R"("hidden_act": "gelu")", "gelu"},
      {R"("rope_scaling": {"rope_type": "longrope", "factor": 32.0})", "longrope"},
      {R"("rope_scaling": {"type": "dynamic", "factor": 2})", "dynamic"},
      {R"("rope_scaling": {"factor": 2})", "rope_scaling"},
      {R"("rope_parameters": {"rope_type": "mrope"})", "mrope"},
      {R"("rope_parameters": {"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {R"("rope_parameters": {"full_attention": {"rope_theta": 5}})", "full_attention"},
      {R"("partial_rotary_factor": 0.5)", "partial_rotary_factor"},
      {R"("rope_interleaved": true)", "rope_interleaved"},
      {R"("use_sliding_window": true)", "use_sliding_window"},
      {R"("layer_types": ["full_attention", "sliding_attention"])", "layer_types[1]"},
      {R"("quantization_config": {"quant_method": "awq"})", "quantization_config"},
      {R"("mlp_bias": false)", "mlp.down_proj.bias"},
      {R"("num_hidden_layers": 1)", "model.layers.1."},
  };
  for (const auto& [setting, name] : settings) {
    const ModelCopy model("llama");
    model.edit("config.json", "\n}", ",\n" + setting + "}");
    check_error([&model] { model.pack(); }, ErrorCode::Unsupported, {name}, __FILE__, __LINE__);
    CHECK(names_in(model.scratch.path()) == std::set<std::string>{"model"});
  }
}

TEST_CASE("settings that contradict themselves or the tensors are refused") {
  const std::pair<std::string, std::string_view> settings[] = {
      {R"("hidden_size": 48)", "[67,48]"},
      {R"("hidden_size": "24")", "hidden_size"},
      {R"("vocab_size": 4000000000)", "vocabulary"},
      {R"("num_hidden_layers": 4000000000)", "number of layers"},
      {R"("num_hidden_layers": 3)", "model.layers.2.input_layernorm.weight"},
      {R"("num_attention_heads": 0)", "num_attention_heads"},
      {R"("num_key_value_heads": 3)", "cannot share"},
      {R"("rms_norm_eps": -1)", "epsilon"},
      {R"("tie_word_embeddings": false)", "lm_head.weight"},
      {R"("attention_bias": true)", "q_proj.bias"},
  };
  for (const auto& [setting, message] : settings) {
    const ModelCopy model("qwen3");
    model.edit("config.json", "\n}", ",\n" + setting + "}");
    check_error([&model] { model.pack(); }, ErrorCode::BadInput, {message}, __FILE__, __LINE__);
  }
}

TEST_CASE("a config.json from transformers 4, saved on Windows, is read") {
  const ModelCopy model("qwen3");
  model.edit("config.json", "{", "\xEF\xBB\xBF{\r\n");
  model.edit("config.json", "\n}",
             R"(, "rope_parameters": null, "rope_scaling": null, "rope_theta": 777})");
  CHECK(tools::read_source_model(model.source).shape.layers[0].rope.base == 777);
}

TEST_CASE("rope_theta is found where transformers finds it") {
  const std::pair<std::string, float> settings[] = {
      {R"("rope_scaling": {"rope_type": "default", "rope_theta": 5})", 5},
      {R"("rope_scaling": {"rope_theta": 5}, "rope_parameters": {"rope_theta": 6}, "rope_theta": 7)",
       5},
      {R"("rope_scaling": {}, "rope_parameters": {"rope_theta": 6}, "rope_theta": 7)", 6},
      {R"("rope_scaling": {"type": "default"}, "rope_parameters": {"rope_theta": 6}, "rope_theta": 7)",
       7},
      {R"("rope_parameters": {"rope_type": "default"}, "rope_theta": 7)", 7},
      {R"("rope_parameters": {})", 10'000},
  };
  for (const auto& [setting, base] : settings) {
    const ModelCopy model("qwen3");
    model.edit("config.json", "\n}", ",\n" + setting + "}");
    CHECK(tools::read_source_model(model.source).shape.layers[0].rope.base == base);
  }
}

TEST_CASE("named chat templates are packed") {
  const ModelCopy model("llama");
  model.scratch.write("model/chat_template.jinja", "usual");
  for (const std::string name : {"tool_use.jinja", "rag.jinja", "._rag.jinja", "notes.txt"}) {
    model.scratch.write("model/additional_chat_templates/" + name, name);
  }
  model.pack();
  CHECK(names_in(model.out / "additional_chat_templates") ==
        std::set<std::string>{"rag.jinja", "tool_use.jinja"});
  CHECK(ChatTemplate::load(model.out)->render({}, {.tools = "[1]"}).text == "tool_use.jinja");
  for (int more = 0; more < 15; ++more) {
    model.scratch.write("model/additional_chat_templates/" + std::to_string(more) + ".jinja", "x");
  }
  CHECK_ERROR(model.pack({.force = true}), LimitExceeded, "over 16 templates");
}

TEST_CASE("a tokenizer that cannot be used, and a template that is left behind, are warned of") {
  const ModelCopy model("llama");
  const auto other =
      model.scratch.write("other/tokenizer.json", R"({"model": {"type": "Unigram"}})");
  const auto warnings = [&] {
    const Outcome outcome =
        run("calrt-pack", {model.source, model.out, "--force", "--tokenizer", other.parent_path()});
    CHECK(outcome.status == 0);
    return outcome.err;
  };
  CHECK_CONTAINS(warnings(), "only token ids");
  CHECK(warnings().find("chat template") == std::string::npos);
  model.scratch.write("model/chat_template.jinja", "its own");
  CHECK_CONTAINS(warnings(), "has no chat template");
}

TEST_CASE("an output matrix that is there is used, and stored frequencies are not") {
  const ModelCopy model("llama");
  model.edit("config.json", "\n}", R"(, "tie_word_embeddings": true})");
  const auto config = JsonDocument::load(model.source / "config.json", 1U << 20);
  auto tensors = tools::read_safetensors_folder(model.source);
  tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = {};
  CHECK_FALSE(tools::model_from_config(config.root(), tensors, "").shape.tied);
  tensors.erase("lm_head.weight");
  CHECK(tools::model_from_config(config.root(), tensors, "").shape.tied);
  tensors["model.norm.weight"].type = "F8_E4M3";
  CHECK_ERROR(tools::model_from_config(config.root(), tensors, ""), Unsupported,
              "model.norm.weight", "F8_E4M3");
}

TEST_CASE("a folder that lacks something says what") {
  const ModelCopy model("qwen2");
  const auto shard = model.source / "model-00002-of-00002.safetensors";
  SUBCASE("its configuration") {
    std::filesystem::remove(model.source / "config.json");
    CHECK_ERROR(model.pack(), BadInput, "no config.json");
    std::filesystem::create_directory(model.source / "snapshots");
    CHECK_ERROR(model.pack(), BadInput, "Hugging Face cache", "snapshots");
  }
  SUBCASE("its weights") {
    std::filesystem::remove(model.source / "model.safetensors.index.json");
    CHECK_ERROR(model.pack(), BadInput, "neither model.safetensors nor");
  }
  SUBCASE("a shard") {
    std::filesystem::remove(shard);
    CHECK_ERROR(model.pack(), BadInput, "model-00002-of-00002", "download all");
    REQUIRE(::mkfifo(shard.c_str(), 0600) == 0);
    CHECK_ERROR(model.pack(), BadInput, "FIFO");
  }
  SUBCASE("a shard's end") {
    std::filesystem::resize_file(shard, std::filesystem::file_size(shard) - 3);
    CHECK_ERROR(model.pack(), BadInput, "3 B past the file's end", "download it again");
  }
  SUBCASE("a shard's content") {
    write_file(shard, "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 11568\n");
    CHECK_ERROR(model.pack(), BadInput, "git lfs pull");
    write_file(shard, read_file(model.source / "model-00001-of-00002.safetensors"));
    CHECK_ERROR(model.pack(), BadInput, "is in model-00001-of-00002.safetensors too");
  }
  SUBCASE("a shard of its own") {
    model.edit("model.safetensors.index.json", "model-00001", "../model/model-00001");
    CHECK_ERROR(model.pack(), BadInput, "beside the index");
  }
}

TEST_CASE("a safetensors header may be padded, and hold metadata, scalars and empty tensors") {
  const std::string header = R"({"__metadata__":{"format":"pt"},
      "b":{"dtype":"BF16","shape":[2,3],"data_offsets":[4,16]},
      "empty":{"dtype":"F32","shape":[0,5],"data_offsets":[4,4]},
      "a":{"dtype":"F32","shape":[],"data_offsets":[0,4]}}   )";
  const auto tensors = parse_safetensors_bytes(with_length(header) + std::string(16, 'x'));
  CHECK(tensors.size() == 3);
  CHECK(tensors.at("b").offset == 8 + header.size() + 4);
  CHECK(tensors.at("b").shape == std::vector<std::uint64_t>{2, 3});
}

TEST_CASE("a safetensors header is believed only as far as the file goes") {
  const auto with_tensor = [](const std::string& shape, const std::string& offsets) {
    return with_length(
               R"({"a":{"dtype":"F32","shape":[1],"data_offsets":[0,4]},"b":{"dtype":"F32","shape":)" +
               shape + R"(,"data_offsets":)" + offsets + "}}") +
           std::string(8, 'x');
  };
  CHECK(parse_safetensors_bytes(with_tensor("[1]", "[4,8]")).size() == 2);
  const std::pair<std::string, std::string_view> files[] = {
      {"short", "too short"},
      {stored(1ULL << 42) + "{}", "4 TiB"},
      {stored(~0ULL) + "{}", "claims a header"},
      {with_length("[]"), "object"},
      {std::string(100, '\0'), "download it again"},
      {with_tensor("[1048576,1048576]", "[4,4398046511108]"), "TiB into the data"},
      {with_tensor("[1048576,1048576]", "[4,8]"), "4 TiB"},
      {with_tensor("[4294967296,4294967296]", "[4,4]"), "cannot have the shape"},
      {with_tensor("[-1]", "[4,8]"), "b.shape[0]"},
      {with_tensor("[1]", "[8,4]"), "b.data_offsets[1]"},
      {with_tensor("[1]", "[4]"), "b.data_offsets"},
      {with_tensor("[1]", "[2,6]"), "overlap"},
  };
  for (const auto& file : files) {
    check_error([&] { parse_safetensors_bytes(file.first); }, ErrorCode::BadInput,
                {"x.safetensors", file.second}, __FILE__, __LINE__);
  }
}

TEST_CASE("a header beyond the limit is refused before it is read") {
  const ModelCopy model("qwen3");
  write_file(model.source / "model.safetensors", stored(tools::kMaxHeaderBytes + 1));
  std::filesystem::resize_file(model.source / "model.safetensors", 2 * tools::kMaxHeaderBytes);
  CHECK_ERROR(model.pack(), LimitExceeded, "100000000");
}

TEST_CASE("Infinity and NaN, as Python writes them, matter only in a key that is used") {
  const ModelCopy model("qwen3");
  const std::string_view unused =
      R"({"time_step_limit": [0.0, Infinity], "a": -Infinity, "b": NaN)";
  model.edit("config.json", "{", std::string(unused) + ',');
  for (const char* name :
       {"generation_config.json", "tokenizer_config.json", "special_tokens_map.json"}) {
    write_file(model.source / name, std::string(unused) + '}');
  }
  model.pack();
  CHECK(read_file(model.out / "config.json") == read_file(model.source / "config.json"));
  CHECK_NOTHROW(ModelText::load(load_calbin(model.out)));

  write_file(model.out / "generation_config.json", R"({"temperature": NaN})");
  CHECK_ERROR(ModelText::load(load_calbin(model.out)), BadInput, "temperature", "found NaN");
  model.edit("config.json", "\n}", R"(, "rms_norm_eps": Infinity})");
  CHECK_ERROR(model.pack({.force = true}), BadInput, "config.json: rms_norm_eps", "found Infinity");
}

}  // namespace
}  // namespace calrt::test
