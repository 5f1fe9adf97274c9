#include <cstdint>
#include <string>

#include <fmt/format.h>

#include "workspace.h"

namespace calrt::test {
namespace {

using Word = std::uint64_t;
using HalfWord = std::uint32_t;

/// Zeros that take no room on the disk follow `start`, so that its claims lie within the file.
void write_padded(const Workspace& folder, std::string_view name, std::string_view start) {
  std::filesystem::resize_file(folder.write(name, start), Word{8} << 30);
}

std::string gguf_with(std::string_view key, const std::string& value) {
  return "GGUF" + packed(HalfWord{3}, Word{0}, Word{1}, Word{key.size()}) + std::string(key) +
         value;
}

constexpr Word kIrpaHeaderBytes = 88;

/// Its entries follow it, and then their names.
std::string irpa_header(Word entries, Word next = 0) {
  const Word room = entries == 0 ? 0 : Word{4} << 30;
  return "IRPA" + packed(HalfWord{0}, kIrpaHeaderBytes, next, Word{0}, entries, kIrpaHeaderBytes,
                         room, kIrpaHeaderBytes + 80, room, Word{0}, Word{0});
}

/// An entry of data with no bytes, in 80 of its own.
std::string irpa_entry(Word name_bytes, Word metadata_bytes) {
  return packed(Word{76}, HalfWord{2}, Word{0}, Word{0}, name_bytes, name_bytes, metadata_bytes,
                Word{0}, Word{0}, Word{0}, HalfWord{0});
}

TEST_CASE("a GGUF file is limited in its arrays and its parts") {
  constexpr HalfWord kHalfWordKind = 4, kStringKind = 8, kArrayKind = 9;
  const Workspace folder;
  for (const HalfWord element : {kHalfWordKind, kStringKind, kArrayKind}) {
    write_padded(folder, "m.gguf", gguf_with("a", packed(kArrayKind, element, Word{500'000'000})));
    check_refused(folder.run("calrt-pack m.gguf out"), "over the limit");
    write_padded(folder, "m.gguf", gguf_with("a", packed(kArrayKind, element, Word{4'000'001})));
    check_refused(folder.run("calrt-pack m.gguf out"), "over 4000000 values");
  }
  folder.write("m.gguf", gguf_with("split.count", packed(kHalfWordKind, HalfWord{65'536})));
  check_refused(folder.run("calrt-pack m.gguf out"), "limit of 65535 parts");
}

TEST_CASE(".irpa files are limited in entries, names, axes, links and number") {
  const Workspace folder;
  REQUIRE(folder.run("rm model/model*").status == 0);
  write_padded(folder, "model/m.irpa", irpa_header(65'537));
  check_refused(folder.run(kPack), "over 65536 entries");
  write_padded(folder, "model/m.irpa", irpa_header(1) + irpa_entry(Word{2} << 30, 0));
  check_refused(folder.run(kPack), "over 100000000 bytes of names");
  const std::string metadata =
      R"(TENSORv0:{"dtype": "float32", "shape": [)" + repeated("1,", 16) + "0]}";
  write_padded(folder, "model/m.irpa",
               irpa_header(1) + irpa_entry(1, metadata.size()) + "x" + metadata);
  check_refused(folder.run(kPack), "more than 16 dimensions");
  folder.write("model/m.irpa", repeated(irpa_header(0, kIrpaHeaderBytes), 4097));
  check_refused(folder.run(kPack), "over 4096 linked archives");
  check_refused(folder.run(kPack, "seq -f model/%g.irpa 4096 | xargs touch"),
                "over 4096 .irpa files");
}

TEST_CASE("a model is limited in its experts, its scaled heads and its layers' inputs") {
  struct Case {
    std::string_view family;
    std::string_view key;
    int value;
    std::string_view cause;
  };
  for (const Case& test : {Case{"qwen3-moe", "num_local_experts", 4097, "4096"},
                           Case{"qwen3-moe", "num_local_experts", 2'000'000'000, "4096"},
                           Case{"qwen3-moe", "moe_intermediate_size", 200'000, "262144"},
                           Case{"qwen3-moe", "head_dim", 2'000'000'000, "a head of over 1024"},
                           Case{"gemma4", "hidden_size_per_layer_input", 200'000, "262144"}}) {
    INFO(test.key);
    const Workspace folder;
    folder.copy(source_path("testdata/reference/families") / test.family, "family");
    const std::string edit = fmt::format(R"(sed -i -E 's/("{}": )[0-9]+/\1{}/' family/config.json)",
                                         test.key, test.value);
    check_refused(folder.run("calrt-pack family out", edit), test.cause);
  }
}

TEST_CASE("a model has a limited number of named templates") {
  const Workspace folder;
  for (int name = 0; name <= 16; ++name) {
    folder.write(fmt::format("model/additional_chat_templates/{}.jinja", name), "a");
  }
  check_refused(folder.run(kPack), "over 16 templates");
}

}  // namespace
}  // namespace calrt::test
