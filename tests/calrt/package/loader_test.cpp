#include <sys/stat.h>

#include <fmt/format.h>

#include "calrt/calbin.h"
#include "harness/check.h"
#include "harness/sample_package.h"
#include "package/manifest_parser.h"
#include "package/manifest_writer.h"
#include "package/package_limits.h"

namespace calrt::test {
namespace {

std::string repeat(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_CASE("every record of a model manifest is loaded") {
  const SamplePackage sample;
  const Calbin package = load_calbin(sample.root());
  CHECK(package.compiler_version == "v9.1");
  CHECK(package.targets == std::vector<std::string>{"synthetic"});
  CHECK(package.device_memory_required_mb == 64);
  CHECK(package.architecture == "sample");
  CHECK(package.type == "llm");
  CHECK(std::array{package.batch_size, package.max_sequence_length, package.layer_count,
                   package.head_count, package.dimension} == std::array{2U, 128U, 3U, 4U, 5U});
  REQUIRE(package.reservations.size() == 3);
  CHECK(package.reservations[0].range == AddressRange{0xc0000000, 8589934592});
  CHECK(package.reservations[1].kind == MemoryKind::Sram);
  CHECK(package.reservations[2].line == 15);
  REQUIRE(package.weights.size() == 3);
  CHECK(package.weights[1].offset == 0x100);
  CHECK(package.weights[1].range == AddressRange{0xc0000100, 0x100});
  CHECK(package.weights[2].file == "param_blk1.bin");
  CHECK(package.weights[2].chips == ChipMask(2));
  CHECK(package.unknown_lines.empty());
  CHECK(package.settings == Settings{});
}

TEST_CASE("every record of a submodel manifest is loaded") {
  const SamplePackage sample;
  const Calbin package = load_calbin(sample.root());
  REQUIRE(package.submodels.size() == 2);
  const Submodel& graph = package.submodels[0];
  CHECK(graph.name == "decode");
  CHECK(graph.architecture == "sample");
  CHECK(graph.type == "llm_decode");
  CHECK(graph.batch_size == 2);
  CHECK(graph.workload_bytes == 17179869184);
  CHECK(graph.chip_mode == "mchip");
  CHECK(graph.units == std::vector<std::string>{"cpu", "ccu"});
  CHECK(graph.stack_location == "dram");
  REQUIRE(graph.programs.size() == 6);
  CHECK(graph.programs[3].kind == ProgramKind::Stream);
  CHECK(graph.programs[3].slot == Slot::Pong);
  CHECK(graph.programs[3].chips == ChipMask(2));
  CHECK(graph.programs[4].kind == ProgramKind::Image);
  CHECK(graph.programs[4].location == "dram");
  CHECK(graph.csrs.at(3).name == "past_kv_cur_seq_len[1]");
  CHECK(graph.csrs.at(3).offset == 0x144);
  CHECK(graph.inputs.at(1).type == DataType::I32);
  CHECK(graph.inputs.at(1).type_name == "s32");
  CHECK(graph.outputs.at(0).shape == std::vector<std::uint64_t>{2, 1, 64});
  CHECK(graph.outputs.at(0).range(Slot::Pong) == AddressRange{0xc0013000, 256});
  CHECK(graph.outputs.at(0).line == 23);
}

TEST_CASE("a chip mask has its high word first") {
  const Calbin package =
      parse_model_manifest("kv offset 0 vaddr 0 size 1 chip 80000000 00000001 0000000A", "m");
  CHECK(chips_of(package.weights.at(0).chips) == std::vector<std::uint32_t>{1, 3, 32, 95});
}

TEST_CASE("shapes may have spaces, and types any spelling") {
  const Submodel graph = parse_submodel_manifest(
      "ibuf inputs[0] shape [ 1, 1 ,0x10 ] type BFloat16 vaddr 0 1 size 32\n"
      "ibuf scalar shape [] type fp8 vaddr 0 1 size 1",
      "m");
  CHECK(graph.inputs.at(0).shape == std::vector<std::uint64_t>{1, 1, 16});
  CHECK(graph.inputs.at(0).type == DataType::Bf16);
  CHECK(graph.inputs.at(1).shape.empty());
  CHECK(graph.inputs.at(1).type == DataType::Unknown);
}

TEST_CASE("an unknown line is kept with its number") {
  for (const std::string line : {"libops.so chip 00000000 00000000 00000001", "alignment offset 4",
                                 "kv_rsvd vaddr 0 size 4", "deviceX: [a]", "table.bin format 2",
                                 "#w.bin offset 0 vaddr 0 size 1 chip 0 0 1", "# n_batch x"}) {
    CAPTURE(line);
    const std::string text = "n_batch 1\n\n" + line + "\nn_batch 1\n";
    for (const auto& kept : {parse_model_manifest(text, "m").unknown_lines,
                             parse_submodel_manifest(text, "m").unknown_lines}) {
      REQUIRE(kept.size() == 1);
      CHECK(kept[0].text == line);
      CHECK(kept[0].line == 3);
    }
  }
}

using BadLine = std::pair<std::string, std::string_view>;

TEST_CASE("a malformed model line is refused with its file, line and cause") {
  for (const BadLine& bad : std::initializer_list<BadLine>{
           {"n_batch", "found the end of the line"},
           {"n_batch -1", "found '-1'"},
           {"n_batch 1 2", "expected the end of the line"},
           {"max_seq_len 4294967296", "from 0 to 4294967295"},
           {"max_seq_len 32,768", "write the line as 'max_seq_len N'"},
           {"n_dim 6", "on line 1"},
           {"model_arch", "expected a value"},
           {"device0: ks1", "a list in brackets"},
           {"device_memory_required: 4 GB", "expected 'MB'"},
           {"dram_rsvd vaddr 0x10000000000000000 size 1", "18446744073709551615"},
           {"sram_rsvd vaddr 0 length 1", "expected 'size'"},
           {"w.bin offset 0 vaddr 0 size 1 chip 0 1", "three 32-bit hex words"},
           {"w.bin offset 0 vaddr 0 size 1 chip 0 0 100000000", "'100000000'"},
           {"w.bin offset 0 vaddr 0 size 1 chip 0 0 0x1", "without 0x"},
           {"param_blk0.bin ofset 0 vaddr 0 size 1 chip 0 0 1", "expected 'offset'"},
           {std::string("n_head\0 1", 9), "NUL"},
           {"n_head \x1B[2J", "'\\x1b[2J'"}}) {
    CAPTURE(bad.first);
    CHECK_ERROR(parse_model_manifest("n_dim 5\n" + bad.first, "m.txt"), BadPackage,
                "m.txt:2: ", bad.second);
  }
}

TEST_CASE("a malformed submodel line is refused with its file, line and cause") {
  for (const BadLine& bad : std::initializer_list<BadLine>{
           {"workload 12", "expected 'Byte'"},
           {"calc_utype [cpu,,ccu]", "each side of a comma"},
           {"ccu_stack_config dram", "expected 'location'"},
           {"cpu_chip0_ping.bin", "expected 'chip'"},
           {"ccu0_chip0.elf chip 0 0 1", "expected 'location'"},
           {"icsr x offset", "a decimal or 0x number"},
           {"ibuf x shape [4 type u8 vaddr 0 0 size 4", "a list in brackets"},
           {"ibuf x shape [-1] type u8 vaddr 0 0 size 4", "a dimension"},
           {"ibuf x shape [2 2] type u8 vaddr 0 0 size 4", "'2 2'"},
           {"obuf x shape [4] type u8 vaddr 0 size 4", "found 'size'"},
           {"obuf x shape [4] type u8 vaddr 0 0 size 4 extra", "'extra'"}}) {
    CAPTURE(bad.first);
    CHECK_ERROR(parse_submodel_manifest("n_batch 1\n" + bad.first, "s.txt"), BadPackage,
                "s.txt:2: ", bad.second);
  }
}

TEST_CASE("a manifest cut off anywhere loads or is refused as a bad package") {
  const SamplePackage sample;
  const std::string text = read_file(sample / SamplePackage::kDecode);
  std::size_t refused = 0;
  for (std::size_t length = 0; length < text.size(); ++length) {
    try {
      parse_submodel_manifest(text.substr(0, length), "m");
    } catch (const Error& error) {
      CHECK(error.code() == ErrorCode::BadPackage);
      ++refused;
    }
  }
  CHECK(refused > text.size() / 2);
}

TEST_CASE("a manifest that is something else is called what it is") {
  const SamplePackage sample;
  for (const BadLine& bad :
       std::initializer_list<BadLine>{{" \n", "is empty"},
                                      {"<html>404</html>", "no line of a manifest"},
                                      {std::string(kLfsPointer), "Git LFS"}}) {
    sample.write(SamplePackage::kDecode, bad.first);
    CHECK_ERROR(load_calbin(sample.root()), BadPackage, SamplePackage::kDecode, bad.second);
  }
  std::filesystem::remove(sample / SamplePackage::kDecode);
  std::filesystem::create_symlink("gone", sample / SamplePackage::kDecode);
  CHECK_ERROR(load_calbin(sample.root()), BadPackage, SamplePackage::kDecode, "is a link to gone");
  std::filesystem::remove(sample / SamplePackage::kModel);
  REQUIRE(::mkfifo((sample / SamplePackage::kModel).c_str(), 0600) == 0);
  CHECK_ERROR(load_calbin(sample.root()), BadPackage, "is a FIFO");
}

TEST_CASE("a path that is no package gets advice on what to point at") {
  const SamplePackage sample;
  const std::string advice = "point at the package's folder, " + sample.root().string();
  CHECK_ERROR(load_calbin(sample / "decode"), BadPackage, "a submodel's folder", advice);
  CHECK_ERROR(load_calbin(sample / "decode/"), BadPackage, "a submodel's folder", advice);
  CHECK_ERROR(load_calbin(sample / SamplePackage::kModel), BadPackage, "is a file", advice);
  CHECK_ERROR(load_calbin(sample / SamplePackage::kDecode), BadPackage, "is a file", advice);
  CHECK_ERROR(load_calbin(sample / "nowhere"), BadPackage, "No such file", kModelManifest);
  CHECK_ERROR(load_calbin(""), BadPackage, "path is empty");

  const Scratch folder;
  CHECK_ERROR(load_calbin(folder.path()), BadPackage, "no Calbin package", kModelManifest);
  CHECK_ERROR(load_calbin(folder.write("model.calbin", "x")), BadPackage, "single-file",
              "not public");
  for (const char* weights : {"model.gguf", "model.safetensors", "model.irpa"}) {
    CHECK_ERROR(load_calbin(folder.write(weights, "x")), BadPackage, weights, "calrt-pack");
  }
  folder.write("config.json", "{}");
  CHECK_ERROR(load_calbin(folder.path()), BadPackage, "calrt-pack");
  const std::string inner = folder.copy(sample.root(), "inner");
  CHECK_ERROR(load_calbin(folder.path()), BadPackage, "folder of packages", inner);
}

TEST_CASE("loading opens no payload and no config.json, and passes over other folders") {
  const SamplePackage sample;
  for (const char* file : {"param_blk0.bin", "decode/ccu0_chip0.elf", "config.json"}) {
    std::filesystem::remove(sample / file);
    REQUIRE(::mkfifo((sample / file).c_str(), 0600) == 0);
  }
  sample.write("notes/readme.txt", "not a submodel");
  sample.write(".backup/submodel_memory_reserved_info.txt", "n_batch broken");
  CHECK(load_calbin(sample.root()).submodels.size() == 2);
}

TEST_CASE("preload streams are found by name, once") {
  const SamplePackage sample;
  for (const char* name : {"pld_cpu_chip1_pong.bin", "pld_cpu_chip0_ping.bin", "pld_notes.bin",
                           "pld_cpu_chip96_ping.bin", "pld_cpu_chip0_ping.bin.bak"}) {
    sample.write(std::string("decode/") + name, "x");
  }
  sample.edit(SamplePackage::kDecode, "", "pld_cpu_chip0_ping.bin chip 0 0 1\n");
  const std::vector<Program> programs = load_calbin(sample.root()).submodels[0].programs;
  REQUIRE(programs.size() == 8);
  CHECK(programs[6].kind == ProgramKind::PreloadStream);
  CHECK(programs[7].kind == ProgramKind::PreloadStream);
  CHECK(programs[7].file == "pld_cpu_chip1_pong.bin");
  CHECK(programs[7].chips == ChipMask(2));
  CHECK(programs[7].slot == Slot::Pong);
  CHECK(programs[7].line == 0);
}

TEST_CASE("files as editors save them load as clean ones do") {
  struct Variant {
    std::string_view start, space, line_end;
    enum { Utf8, Utf16Le, Utf16Be } encoding = Utf8;
  };
  for (const Variant& variant :
       std::initializer_list<Variant>{{"", " ", "\r\n"},
                                      {"", " ", "\r"},
                                      {"\xEF\xBB\xBF", " ", "\r\n"},
                                      {"  ", "\t", " \t\n  "},
                                      {"\n\n", "   ", "\n\n"},
                                      {"", "\xC2\xA0", "\n"},
                                      {"\xFF\xFE", " ", "\r\n", Variant::Utf16Le},
                                      {"\xFE\xFF", " ", "\n", Variant::Utf16Be}}) {
    const SamplePackage sample;
    sample.write("calrt.json", "{\n\"vocabulary_size\":60\n}\n");
    const Scratch rewritten;
    const std::array files{SamplePackage::kModel, SamplePackage::kDecode, kSettingsFile};
    const auto as_loaded = [&] {
      Calbin package = load_calbin(sample.root());
      package.root = rewritten.path();
      write_manifests(package);
      return read_file(rewritten / files[0]) + read_file(rewritten / files[1]) +
             read_file(rewritten / files[2]);
    };
    const std::string clean = as_loaded();
    for (const std::string_view file : files) {
      std::string saved(variant.start);
      for (const char& c : read_file(sample / file)) {
        for (const char byte : c == ' '    ? variant.space
                               : c == '\n' ? variant.line_end
                                           : std::string_view(&c, 1)) {
          if (variant.encoding == Variant::Utf16Be) saved += '\0';
          saved += byte;
          if (variant.encoding == Variant::Utf16Le) saved += '\0';
        }
      }
      sample.write(file, saved);
    }
    CHECK(as_loaded() == clean);
  }
}

TEST_CASE("input past a limit is refused") {
  CHECK_ERROR(parse_model_manifest(std::string(kMaxManifestLineBytes + 1, 'x'), "m"), LimitExceeded,
              "m:1:", "64 KiB");
  const auto with_rank = [](std::size_t rank) {
    return parse_submodel_manifest(
        fmt::format("ibuf x shape [{}1] type u8 vaddr 0 0 size 1", repeat("1,", rank - 1)), "m");
  };
  CHECK(with_rank(kMaxManifestListItems).inputs.at(0).shape.size() == kMaxManifestListItems);
  CHECK_ERROR(with_rank(kMaxManifestListItems + 1), LimitExceeded, "16 items");

  const SamplePackage sample;
  SUBCASE("a huge manifest, before it is read") {
    std::filesystem::resize_file(sample / SamplePackage::kModel, std::uint64_t{5} << 30);
    CHECK_ERROR(load_calbin(sample.root()), LimitExceeded, "16 MiB");
  }
  SUBCASE("the lines of all manifests together") {
    sample.edit(SamplePackage::kDecode, "", std::string(kMaxManifestLines / 2, '\n'));
    CHECK_NOTHROW(load_calbin(sample.root()));
    sample.edit(SamplePackage::kPrefill, "", std::string(kMaxManifestLines / 2, '\n'));
    CHECK_ERROR(load_calbin(sample.root()), LimitExceeded, SamplePackage::kPrefill, "100000 lines");
  }
  SUBCASE("submodels") {
    for (std::size_t i = 2; i <= kMaxSubmodels; ++i) {
      std::filesystem::create_directory_symlink("decode", sample / fmt::format("graph{}", i));
    }
    CHECK_ERROR(load_calbin(sample.root()), LimitExceeded, "1025 submodels");
  }
  SUBCASE("calrt.json") {
    sample.write("calrt.json", "{\"a\":" + repeat("[", 100'000));
    CHECK_ERROR(load_calbin(sample.root()), LimitExceeded, "nested deeper");
    std::filesystem::resize_file(sample / "calrt.json", kMaxSettingsBytes + 1);
    CHECK_ERROR(load_calbin(sample.root()), LimitExceeded, "1 MiB");
  }
}

}  // namespace
}  // namespace calrt::test
