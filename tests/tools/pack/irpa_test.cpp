#include "pack/readers/irpa.h"

#include <random>

#include "harness/process.h"
#include "model_copy.h"
#include "pack/readers/safetensors.h"

namespace calrt::test {
namespace {

// Where small.irpa has its header's fields, and its entries theirs.
constexpr std::size_t kNextHeaderAt = 16;
constexpr std::size_t kEntryCountAt = 32;
constexpr std::size_t kFirstEntryAt = 96;
constexpr std::size_t kSplatEntryAt = 256;
constexpr std::size_t kKindInEntry = 8;
constexpr std::size_t kNameInEntry = 20;
constexpr std::size_t kEntryHeadBytes = 60;

tools::TensorTable parse_irpa_bytes(std::string_view bytes) {
  return tools::parse_irpa(ByteSource::in_memory(std::as_bytes(std::span(bytes)), "x.irpa"));
}

template <typename Number>
std::string small_archive_with(std::size_t offset, Number value) {
  return read_file(weight_file("small.irpa")).replace(offset, sizeof value, stored(value));
}

/// A small model's folder with archives in place of its safetensors.
struct ArchivedModel : ModelCopy {
  ArchivedModel(const std::string& name, std::initializer_list<const char*> archives)
      : ModelCopy(name) {
    std::filesystem::remove(source / "model.safetensors");
    for (const char* archive : archives)
      write_file(source / archive, read_file(weight_file(archive)));
  }
};

TEST_CASE("an archive's entries are read with each kind of metadata") {
  const std::string bytes = read_file(weight_file("small.irpa"));
  const auto tensors = parse_irpa_bytes(bytes);
  REQUIRE(tensors.size() == 4);
  CHECK(tensors.at("a").type == "F32");
  CHECK(tensors.at("a").shape == std::vector<std::uint64_t>{1, 3});
  CHECK(bytes.substr(tensors.at("a").offset, 12) == stored(1.0F) + stored(1.0F) + stored(1.0F));
  CHECK(tensors.at("b").bare_size == 5);
  CHECK(bytes.substr(tensors.at("b").offset, 5) == "bytes");
  CHECK(tensors.at("c").type == "BF16");
  CHECK(tensors.at("c").pattern ==
        std::vector{std::byte{0}, std::byte{0x40}, std::byte{0x80}, std::byte{0x3F}});
  CHECK(tensors.at("d").type == "int8");
}

TEST_CASE("linked archives are read as one, wherever they start, without erased entries") {
  std::string bytes = small_archive_with(kNextHeaderAt, std::uint64_t{4096 + 16});
  bytes.replace(kSplatEntryAt + kKindInEntry, 4, stored(0U));
  bytes += std::string(16, '\0') + read_file(weight_file("llama-bare.irpa"));
  const auto tensors = parse_irpa_bytes(bytes);
  const auto original = tools::read_safetensors_folder(small_model("llama"));
  CHECK(tensors.size() == original.size() + 3);
  CHECK_FALSE(tensors.contains("c"));
  CHECK((bytes.substr(tensors.at("lm_head.weight").offset, 64) ==
         read_file(small_model("llama/model.safetensors"))
             .substr(original.at("lm_head.weight").offset, 64)));
}

TEST_CASE("an archive without types gives the package of its safetensors") {
  const ArchivedModel model("llama", {"llama-bare.irpa"});
  write_file(model.source / "._llama-bare.irpa", "what macOS leaves");
  const std::string expected = packed_weights(small_model("llama"));
  CHECK((packed_weights(model.source) == expected));
  SUBCASE("by the older name of the type too") {
    model.edit("config.json", R"("dtype")", R"("torch_dtype")");
    CHECK((packed_weights(model.source) == expected));
  }
  SUBCASE("but 16 bits are not guessed at") {
    model.edit("config.json", "bfloat16", "float32");
    CHECK_ERROR(model.pack(), BadInput, "llama-bare.irpa", "16-bit", R"(set "dtype")");
  }
  SUBCASE("and sizes must fit the settings") {
    model.edit("config.json", R"("vocab_size": 53)", R"("vocab_size": 52)");
    CHECK_ERROR(model.pack(), BadInput, "model.embed_tokens.weight", "3392 bytes", "[52,32]");
  }
  SUBCASE("and a second copy is refused") {
    write_file(model.source / "other.irpa", read_file(weight_file("llama-stripped.irpa")));
    CHECK_ERROR(model.pack(), BadInput, "other.irpa", "llama-bare.irpa too");
  }
}

TEST_CASE("several archives, with types and a splat, give the package of their safetensors") {
  const ModelCopy plain("qwen3");
  const auto norm = tools::read_safetensors_folder(plain.source).at("model.norm.weight");
  std::string bytes = read_file(norm.file);
  for (std::size_t index = 0; index < norm.shape[0]; ++index) {
    bytes.replace(norm.offset + 2 * index, 2, stored<std::uint16_t>(0x3E00));  // 1.5
  }
  write_file(norm.file, bytes);
  const ArchivedModel model("qwen3", {"qwen3-typed.irpa", "qwen3-norm.irpa"});
  CHECK((packed_weights(model.source) == packed_weights(plain.source)));

  std::filesystem::remove(model.source / "qwen3-norm.irpa");
  CHECK_ERROR(model.pack(), BadInput, "lacks the tensor", "model.norm.weight");
}

TEST_CASE("a stripped archive is packed with a warning") {
  const ArchivedModel model("llama", {"llama-stripped.irpa"});
  const Outcome outcome = run("calrt-pack", {model.source, model.out});
  CHECK(outcome.status == 0);
  CHECK_CONTAINS(outcome.err, "stripped archive");
  CHECK(read_file(model.out / "param_blk0.bin").find_first_not_of('\0') == std::string::npos);
}

TEST_CASE("safetensors go before archives in the same folder") {
  const ModelCopy model("llama");
  write_file(model.source / "model.irpa", read_file(weight_file("llama-stripped.irpa")));
  CHECK((packed_weights(model.source) == packed_weights(small_model("llama"))));
}

TEST_CASE("an archive is believed only as far as the file goes") {
  struct Case {
    std::string bytes;
    ErrorCode code;
    std::string_view message;
  };
  constexpr std::uint64_t kHuge = 1ULL << 42;
  const std::string clean = read_file(weight_file("small.irpa"));
  std::string chain;
  for (std::size_t count = 0; count <= tools::kMaxArchives; ++count) {
    chain += clean.substr(0, kNextHeaderAt) + stored<std::uint64_t>(96) + std::string(72, '\0');
  }
  const Case cases[] = {
      {"", ErrorCode::BadInput, "cut short"},
      {std::string(4096, '\0'), ErrorCode::BadInput, "no IREE parameter archive"},
      {clean.substr(0, 600), ErrorCode::BadInput, "cut short"},
      {small_archive_with(4, 1U), ErrorCode::Unsupported, "version 1.0"},
      {small_archive_with(8, kHuge), ErrorCode::BadInput, "wrong size"},
      {small_archive_with(kNextHeaderAt, ~0ULL), ErrorCode::BadInput, "next header"},
      {small_archive_with(kNextHeaderAt, 4096ULL) + clean, ErrorCode::BadInput, "twice"},
      {chain, ErrorCode::LimitExceeded, "4096 linked archives"},
      {small_archive_with(kEntryCountAt, kHuge), ErrorCode::LimitExceeded, "65536 entries"},
      {small_archive_with(kEntryCountAt, 5ULL), ErrorCode::BadInput, "an entry"},
      {small_archive_with(kFirstEntryAt, 0ULL), ErrorCode::BadInput, "an entry"},
      {small_archive_with(kFirstEntryAt + kKindInEntry, 3U), ErrorCode::Unsupported,
       "another file"},
      {small_archive_with(kFirstEntryAt + kNameInEntry + 8, kHuge), ErrorCode::BadInput, "4 TiB"},
      {small_archive_with(kSplatEntryAt + kEntryHeadBytes + 24, '\0'), ErrorCode::BadInput,
       "pattern"},
      {small_archive_with(kSplatEntryAt + kEntryHeadBytes + 24, ' '), ErrorCode::BadInput,
       "pattern"},
      {small_archive_with(kFirstEntryAt + kEntryHeadBytes, ~0ULL), ErrorCode::BadInput, "tensor"},
      {replaced(clean, "[1, 3]", "[2, 3]"), ErrorCode::BadInput, "[2,3]"},
      {replaced(clean, "[1, 3]", "[1, 3 "), ErrorCode::BadInput, "metadata of"},
  };
  for (const Case& entry : cases) {
    check_error([&] { parse_irpa_bytes(entry.bytes); }, entry.code, {"x.irpa", entry.message},
                __FILE__, __LINE__);
  }
}

TEST_CASE("a changed byte in an archive gives an error or tensors inside the file") {
  const std::string clean = read_file(weight_file("small.irpa"));
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::string bytes = clean;
    bytes[random() % 432] = static_cast<char>(random());
    try {
      for (const auto& [name, tensor] : parse_irpa_bytes(bytes)) {
        if (tensor.pattern.empty())
          CHECK(tensor.offset + tensor.bare_size.value_or(0) <= bytes.size());
      }
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK(refused > 300);
}

}  // namespace
}  // namespace calrt::test
