#include <fmt/format.h>

#include "model_copy.h"

namespace calrt::test {
namespace {

/// A copy of the three parts that the gguf library wrote.
struct SplitModel {
  SplitModel() {
    for (int number = 1; number <= 3; ++number) {
      write_file(part(number), read_file(weight_file(part(number).filename())));
    }
  }

  std::filesystem::path part(int number) const {
    return scratch / fmt::format("qwen3-{:05}-of-00003.gguf", number);
  }

  void edit(int number, const std::string& from, const std::string& to) const {
    write_file(part(number), replaced(read_file(part(number)), from, to));
  }

  Scratch scratch;
};

std::string short_key(const std::string& key, std::uint16_t value) {
  return key + stored(2U) + stored(value);
}

TEST_CASE("any part of a split GGUF file gives the package of the whole file") {
  const SplitModel model;
  const std::string whole = packed_weights(small_model("qwen3-f16.gguf"));
  for (int number = 1; number <= 3; ++number) CHECK((packed_weights(model.part(number)) == whole));
  tools::pack({.source = model.part(3), .out = model.scratch / "out"});
  CHECK(read_file(model.scratch / "out/chat_template.jinja") == "{{ messages[0].content }}");
}

TEST_CASE("parts that do not make one GGUF model are refused") {
  const SplitModel model;
  const auto pack_part = [&](int number) { packed_weights(model.part(number)); };
  SUBCASE("missing") {
    std::filesystem::remove(model.part(1));
    CHECK_ERROR(pack_part(2), BadInput, "qwen3-00001-of-00003.gguf: is missing", "all 3 parts");
  }
  SUBCASE("renamed") {
    std::filesystem::rename(model.part(2), model.scratch / "model.gguf");
    CHECK_ERROR(packed_weights(model.scratch / "model.gguf"), BadInput, "is part 2 of 3",
                "ends in -00002-of-00003.gguf");
  }
  SUBCASE("under another part's name") {
    write_file(model.part(2), read_file(model.part(3)));
    CHECK_ERROR(pack_part(1), BadInput, "00002-of-00003.gguf: is part 3, not part 2");
  }
  SUBCASE("a whole file among them") {
    write_file(model.part(2), read_file(small_model("llama-q8_0.gguf")));
    CHECK_ERROR(pack_part(1), BadInput, "00002-of-00003.gguf: is no part of the same model");
  }
  SUBCASE("split in other places") {
    write_file(model.part(3), read_file(model.part(2)));
    model.edit(3, short_key("split.no", 1), short_key("split.no", 2));
    CHECK_ERROR(pack_part(1), BadInput, "00003-of-00003.gguf: tensor", "00002-of-00003.gguf too");
  }
  SUBCASE("too few tensors") {
    write_file(model.part(3), read_file(model.part(1)));
    model.edit(3, short_key("split.no", 0), short_key("split.no", 2));
    CHECK_ERROR(pack_part(1), BadInput, "12 tensors, not the 24");
  }
  SUBCASE("cut short") {
    std::filesystem::resize_file(model.part(3), 5000);
    CHECK_ERROR(pack_part(1), BadInput, "00003-of-00003.gguf: tensor", "cut short");
  }
  SUBCASE("a number beyond the count") {
    model.edit(1, short_key("split.no", 0), short_key("split.no", 3));
    CHECK_ERROR(pack_part(1), BadInput, "split.no");
  }
  SUBCASE("an alignment that only the first states") {
    model.edit(1, "qwen3.block_count" + stored(4U) + stored(2U),
               "general.alignment" + stored(4U) + stored(64U));
    CHECK_ERROR(pack_part(1), Unsupported, "general.alignment");
  }
}

}  // namespace
}  // namespace calrt::test
