#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "files/input_file.h"
#include "fuzz/targets.h"
#include "model/model_files.h"
#include "pack/layout.h"
#include "pack/readers/gguf_tokenizer.h"
#include "pack/readers/irpa.h"
#include "pack/readers/safetensors.h"

namespace calrt::test {
namespace {

/// `header` and then zeros, so that an input need not carry weights.
ByteSource padded_file(std::string_view header, const char* name) {
  constexpr std::uint64_t kDataBytes = std::uint64_t{1} << 40;
  return {name, header.size() + kDataBytes,
          [header](std::uint64_t offset, std::span<std::byte> bytes) {
            std::memset(bytes.data(), 0, bytes.size());
            if (offset >= header.size()) return;
            header.copy(reinterpret_cast<char*>(bytes.data()), bytes.size(), offset);
          }};
}

void expect_image_survives(const ReferenceImage& image) {
  const std::string bytes = encode_reference_image(image);
  std::string again;
  succeeds([&] { again = encode_reference_image(decode_reference_image(raw_bytes(bytes), "")); });
  expect(again == bytes, "an image that is written reads back the same");
}

void lay_out_and_verify(const tools::SourceModel& model, std::uint64_t file_size) {
  for (const tools::SourceWeight& weight : model.weights) {
    for (const tools::SourcePart& part : weight.parts) {
      expect(AddressRange{0, file_size}.contains({part.offset, weight.part_bytes()}),
             "a weight lies inside its file");
    }
  }
  expect_image_survives(tools::lay_out(model, {.chips = 2}).image);
}

}  // namespace

void fuzz_safetensors(std::string_view input) {
  if (is_reference_image(raw_bytes(input))) {
    return expect_image_survives(decode_reference_image(raw_bytes(input), "ccu0_chip0.elf"));
  }
  const auto files = split_files(input, 2);
  if (files[1].empty()) {
    tools::parse_safetensors(ByteSource::in_memory(raw_bytes(input), "model.safetensors"));
    return;
  }
  // With a config.json first, the header's length is supplied, so that its JSON can change freely.
  const auto config = JsonDocument::parse(decode_text(files[0]), "config.json");
  const std::uint64_t length = files[1].size();
  const std::string header =
      std::string(reinterpret_cast<const char*>(&length), sizeof length).append(files[1]);
  const ByteSource file = padded_file(header, "model.safetensors");
  lay_out_and_verify(
      tools::model_from_config(config.root(), tools::parse_safetensors(file), "model"), file.size);
}

void fuzz_gguf(std::string_view input) {
  const auto files = split_files(input, 2);
  const std::array<std::string, 2> names = {"m-00001-of-00002.gguf", "m-00002-of-00002.gguf"};
  const auto open = [&](const std::filesystem::path& path) -> std::optional<ByteSource> {
    if (path != names[0] && path != names[1]) return std::nullopt;
    return ByteSource::in_memory(raw_bytes(files[path == names[0] ? 0 : 1]), path);
  };
  const tools::GgufFile file = tools::read_gguf(names[0], open);
  if (file.text("tokenizer.ggml.model").value_or("none") != "none") {
    for (const Token id : tools::tokenizer_from_gguf(file).end_ids) {
      expect(id < file.texts("tokenizer.ggml.tokens").size(), "an end token is a token");
    }
  }
  lay_out_and_verify(tools::model_from_gguf(file), std::max(files[0].size(), files[1].size()));
}

void fuzz_shard_index(std::string_view input) {
  const auto index = parse_model_json(decode_text(input), "model.safetensors.index.json");
  for (const std::string& shard : tools::shards_listed_in(index.root())) {
    expect((std::filesystem::path("model") / shard).parent_path() == "model",
           "a shard lies beside its index");
    expect_printable(shard);
  }
}

void fuzz_irpa(std::string_view input) {
  const auto file = ByteSource::in_memory(raw_bytes(input), "model.irpa");
  for (const auto& [name, tensor] : tools::parse_irpa(file)) {
    const auto size = tensor.bare_size ? tensor.bare_size : tools::byte_size_of(name, tensor, file);
    if (tensor.pattern.empty()) {
      expect(AddressRange{0, file.size}.contains({tensor.offset, size.value_or(0)}),
             "a tensor lies inside its file");
    } else {
      expect(size.value_or(0) % tensor.pattern.size() == 0, "a splat is whole patterns");
    }
  }
}

}  // namespace calrt::test
