#include <random>

#include "model_copy.h"
#include "pack/source_model.h"

namespace calrt::test {
namespace {

tools::GgufFile parse_gguf_bytes(std::string_view bytes) {
  return tools::parse_gguf(ByteSource::in_memory(std::as_bytes(std::span(bytes)), "x.gguf"));
}

std::string gguf_start(std::uint64_t tensors, std::uint64_t keys, std::uint32_t version = 3) {
  return "GGUF" + stored(version) + stored(tensors) + stored(keys);
}

std::string gguf_key(const std::string& key, std::uint32_t kind, const std::string& value) {
  return with_length(key) + stored(kind) + value;
}

std::string gguf_matrix(const std::string& name, std::uint64_t rows, std::uint64_t columns,
                        std::uint32_t type = 0, std::uint64_t offset = 0) {
  return with_length(name) + stored(2U) + stored(columns) + stored(rows) + stored(type) +
         stored(offset);
}

std::string gguf_array(std::uint32_t kind, std::uint64_t count) {
  return stored(kind) + stored(count);
}

TEST_CASE("every kind of GGUF value is read") {
  const std::string long_text(100'000, 't');
  const auto file = parse_gguf_bytes(
      gguf_start(0, 13, 2) + gguf_key("u8", 0, "\xC8") + gguf_key("i8", 1, "\xFF") +
      gguf_key("u16", 2, stored<std::uint16_t>(60000)) +
      gguf_key("i16", 3, stored<std::int16_t>(7)) + gguf_key("u32", 4, stored(4'000'000'000U)) +
      gguf_key("i32", 5, stored(-5)) + gguf_key("f32", 6, stored(0.5F)) +
      gguf_key("bool", 7, "\x01") + gguf_key("text", 8, with_length(long_text)) +
      gguf_key("nested", 9,
               gguf_array(9, 2) + gguf_array(8, 1) + with_length("a") + gguf_array(0, 0)) +
      gguf_key("u64", 10, stored(1ULL << 40)) + gguf_key("i64", 11, stored(9LL)) +
      gguf_key("f64", 12, stored(0.1)));
  const std::pair<const char*, double> numbers[] = {
      {"u8", 200},  {"i8", -1},  {"u16", 60000},  {"i16", 7}, {"u32", 4e9}, {"i32", -5},
      {"f32", 0.5}, {"bool", 1}, {"u64", 0x1p40}, {"i64", 9}, {"f64", 0.1}};
  for (const auto& [key, value] : numbers) CHECK(file.real(key) == value);
  CHECK(file.text("text") == long_text);
  CHECK(file.integer("i64") == 9);
  CHECK_ERROR(file.numbers("nested"), BadInput, "nested", "array of numbers");
  CHECK_ERROR(file.texts("text"), BadInput, "text", "array of strings");
  CHECK_FALSE(file.integer("absent"));
  for (const char* key : {"i32", "u64", "nested", "text"})
    CHECK_ERROR(file.integer(key), BadInput, key);
}

TEST_CASE("a GGUF header is believed only as far as the file goes") {
  struct Case {
    std::string bytes;
    ErrorCode code;
    std::string_view message;
  };
  constexpr std::uint64_t kHuge = 1ULL << 42;
  const std::string data(200, '\0');
  std::string nested;
  for (int depth = 0; depth < 100'000; ++depth) nested += gguf_array(9, 1);
  const Case cases[] = {
      {"", ErrorCode::BadInput, "no GGUF file"},
      {"GGML....", ErrorCode::BadInput, "no GGUF file"},
      {gguf_start(0, 0, 1), ErrorCode::Unsupported, "version 1"},
      {gguf_start(0, 0, 3U << 24), ErrorCode::Unsupported, "big-endian"},
      {gguf_start(kHuge, 0), ErrorCode::LimitExceeded, "4398046511104 tensors"},
      {gguf_start(0, kHuge), ErrorCode::LimitExceeded, "metadata keys"},
      {gguf_start(0, 1) + stored(kHuge), ErrorCode::BadInput, "4 TiB"},
      {gguf_start(0, 1) + gguf_key("k", 9, gguf_array(0, kHuge)), ErrorCode::BadInput, "4 TiB"},
      {gguf_start(0, 1) + gguf_key("k", 9, nested), ErrorCode::LimitExceeded, "nested"},
      {gguf_start(0, 2) + gguf_key("j", 9, gguf_array(0, 1) + "a") +
           gguf_key("k", 9, gguf_array(0, 4'000'000) + std::string(4'000'000, '\0')),
       ErrorCode::LimitExceeded, "over 4000000 values"},
      {gguf_start(1, 0) + gguf_matrix("t", 8, 32, 12) + data, ErrorCode::BadInput, "Q4_K"},
      {gguf_start(0, 1) + gguf_key("k", 13, data), ErrorCode::BadInput, "unknown type 13"},
      {gguf_start(0, 2) + gguf_key("k", 0, "a") + gguf_key("k", 0, "b"), ErrorCode::BadInput,
       "twice"},
      {gguf_start(0, 1) + gguf_key("general.alignment", 4, stored(0U)), ErrorCode::BadInput,
       "alignment"},
      {gguf_start(1, 0) + with_length("t") + stored(~0U), ErrorCode::BadInput, "dimensions"},
      {gguf_start(1, 0) + gguf_matrix("t", 1 << 20, 1 << 20) + data, ErrorCode::BadInput, "4 TiB"},
      {gguf_start(1, 0) + gguf_matrix("t", kHuge, kHuge) + data, ErrorCode::BadInput, "shape"},
      {gguf_start(1, 0) + gguf_matrix("t", 2, 16, 8) + data, ErrorCode::BadInput, "Q8_0"},
      {gguf_start(1, 0) + gguf_matrix("t", 1, 1, 0, 4) + data, ErrorCode::BadInput, "offset"},
      {gguf_start(1, 0) + gguf_matrix("t", 1, 1, 0, -32ULL) + data, ErrorCode::BadInput, "offset"},
      {gguf_start(2, 0) + gguf_matrix("t", 1, 1) + gguf_matrix("u", 1, 1) + data,
       ErrorCode::BadInput, "overlap"},
      {gguf_start(2, 0) + gguf_matrix("t", 1, 1) + gguf_matrix("t", 1, 1) + data,
       ErrorCode::BadInput, "twice"},
  };
  for (const Case& entry : cases) {
    check_error([&] { parse_gguf_bytes(entry.bytes); }, entry.code, {"x.gguf", entry.message},
                __FILE__, __LINE__);
  }
}

TEST_CASE("a GGUF file that is cut short is refused") {
  const std::string bytes = read_file(small_model("llama-q8_0.gguf"));
  for (std::size_t size = 0; size < bytes.size(); size += size < 4000 ? 61 : 3001) {
    CHECK_ERROR(parse_gguf_bytes(std::string_view(bytes).substr(0, size)), BadInput, "x.gguf");
  }
}

TEST_CASE("a changed byte in a GGUF header gives an error or weights inside the file") {
  const std::string clean = read_file(small_model("qwen3-f16.gguf"));
  const std::uint64_t header_size = parse_gguf_bytes(clean).tensors.at("token_embd.weight").offset;
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = clean;
    bytes[random() % header_size] = static_cast<char>(random());
    try {
      for (const auto& weight : tools::model_from_gguf(parse_gguf_bytes(bytes)).weights) {
        CHECK(weight.parts.back().offset + weight.part_bytes() <= bytes.size());
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 100);
}

TEST_CASE("what a GGUF file has beyond its architecture is refused by name") {
  const auto clean = parse_gguf_bytes(read_file(small_model("llama-q8_0.gguf")));
  const std::pair<std::string, tools::GgufFile::Value> settings[] = {
      {"general.architecture", "qwen35"},
      {"split.count", std::uint64_t{2}},
      {"llama.expert_count", std::uint64_t{8}},
      {"llama.expert_group_count", std::uint64_t{2}},
      {"llama.attention.causal", std::uint64_t{0}},
      {"llama.attention.max_alibi_bias", 8.0},
      {"llama.attention.clamp_kqv", 8.0},
      {"llama.attention.value_length", std::uint64_t{8}},
      {"llama.rope.dimension_count", std::uint64_t{8}},
      {"llama.rope.scaling.type", "yarn"},
      {"llama.rope.scaling.type", "longrope"},
      {"llama.rope.scaling.attn_factor", 1.2},
      {"llama.attention.rope_pattern", tools::GgufFile::Numbers{1, 0}},
      {"llama.expert_shared_feed_forward_length", std::uint64_t{8}},
      {"llama.expert_gating_func", std::uint64_t{2}},
      {"prism.hadamard.version", std::uint64_t{1}},
  };
  for (const auto& setting : settings) {
    auto file = clean;
    file.metadata[setting.first] = setting.second;
    CHECK_ERROR(tools::model_from_gguf(file), Unsupported, setting.first);
  }
  auto file = clean;
  file.tensors["rope_freqs.weight"] = {};
  CHECK_ERROR(tools::model_from_gguf(file), Unsupported, "RoPE scaling");
  file.tensors = clean.tensors;
  file.metadata.erase("llama.block_count");
  CHECK_ERROR(tools::model_from_gguf(file), BadInput, "llama.block_count", "missing");
}

TEST_CASE("another quantisation is refused by name") {
  const std::string bytes = replaced(read_file(small_model("llama-q8_0.gguf")),
                                     gguf_matrix("token_embd.weight", 53, 32, 8),
                                     gguf_matrix("token_embd.weight", 53, 32, 20));
  CHECK_ERROR(tools::model_from_gguf(parse_gguf_bytes(bytes)), Unsupported, "token_embd.weight",
              "IQ4_NL", "Q4_K_M");
}

}  // namespace
}  // namespace calrt::test
