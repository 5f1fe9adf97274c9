#include <cstring>
#include <string>

#include "files/input_file.h"
#include "fuzz/targets.h"
#include "pack/layout.h"
#include "pack/safetensors.h"

namespace calrt::test {
namespace {

/// `header` and then zeros, so that an input need not carry weights.
tools::ByteSource padded_file(std::string_view header, const char* name) {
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
    tools::parse_safetensors(tools::ByteSource::in_memory(raw_bytes(input), "model.safetensors"));
    return;
  }
  // With a config.json first, the header's length is supplied, so that its JSON can change freely.
  const auto config = JsonDocument::parse(decode_text(files[0]), "config.json");
  const std::uint64_t length = files[1].size();
  const std::string header =
      std::string(reinterpret_cast<const char*>(&length), sizeof length).append(files[1]);
  const tools::ByteSource file = padded_file(header, "model.safetensors");
  lay_out_and_verify(
      tools::model_from_config(config.root(), tools::parse_safetensors(file), "model"), file.size);
}

void fuzz_gguf(std::string_view input) {
  const auto file = tools::ByteSource::in_memory(raw_bytes(input), "model.gguf");
  lay_out_and_verify(tools::model_from_gguf(tools::parse_gguf(file)), file.size);
}

}  // namespace calrt::test
