// Images, sections and true types.

#include <elf.h>

#include <regex>

#include <fmt/format.h>

#include "calrt/llm/inspection.h"
#include "harness/paths.h"
#include "harness/sample_package.h"
#include "inspecting.h"

namespace calrt::test {
namespace {

std::string elf_bytes(std::string_view name) {
  return read_file(source_path(fmt::format("testdata/images/{}.elf", name)));
}

/// A package that is no language model, with one image.
struct KernelPackage {
  static constexpr std::string_view kImage = "k/ccu0_chip0.elf";

  explicit KernelPackage(std::string_view image = elf_bytes("32-little")) {
    folder.write(kModelManifest,
                 "model_arch k\nmodel_type llm\nn_batch 1\nmax_seq_len 32768\n"
                 "dram_rsvd vaddr 0xc0000000 size 1000000\n");
    folder.write("k/submodel_memory_reserved_info.txt",
                 "smodel_type llm_decode\n"
                 "cpu_chip0_ping.bin chip 0 0 1\ncpu_chip0_pong.bin chip 0 0 1\n"
                 "ccu0_chip0.elf location dram chip 0 0 1\n"
                 "icsr cur_seq_len[0] offset 0x1104\nicsr mode offset 4\n"
                 "ibuf x shape [64] type uint32 vaddr 0xc0000000 0xc0000000 size 256\n"
                 "obuf y shape [64] type uint32 vaddr 0xc0001000 0xc0001000 size 256\n");
    folder.write("k/cpu_chip0_ping.bin", std::string(4, '\0'));
    folder.write("k/cpu_chip0_pong.bin", std::string(12, '\0'));
    folder.write(kImage, image);
  }

  Outcome inspect(std::vector<std::string> options = {}, int status = 0) const {
    return run_inspect(folder.path(), std::move(options), status);
  }

  Scratch folder;
};

std::uint64_t from_hex(const std::string& digits) { return std::stoull(digits, nullptr, 16); }

TEST_CASE("an image's entry and sections are those that readelf shows") {
  if (!std::filesystem::exists("/usr/bin/readelf")) return report_skip("there is no readelf");
  for (const std::string& bytes :
       {elf_bytes("32-little"), elf_bytes("32-big"), elf_bytes("64-little"), elf_bytes("64-big"),
        read_file("/usr/bin/readelf")}) {
    const KernelPackage kernel(bytes);
    const std::string shown =
        run("/usr/bin/env", {"LC_ALL=C", "readelf", "-hSW", kernel.folder / kernel.kImage}).out;
    INFO(shown);
    const Outcome json = kernel.inspect({"--json"});
    const auto elf = [&](const std::string& field) {
      return json_at(json, "submodels/0/programs/2/elf/" + field);
    };
    CHECK(json_at(json, "submodels/0/programs/2/byte_size") == std::to_string(bytes.size()));
    CHECK_CONTAINS(squeezed(shown), "Class: ELF" + elf("bits"));
    CHECK_CONTAINS(shown, elf("byte_order") == "\"big\"" ? "big endian" : "little endian");
    CHECK_CONTAINS(squeezed(shown),
                   fmt::format("point address: {:#x}\n", std::stoull(elf("entry"))));

    const std::regex line(R"(\] (\.\S+) +\S+ +(\w+) (\w+) (\w+) )");
    std::size_t count = 0;
    for (std::sregex_iterator row(shown.begin(), shown.end(), line), end; row != end; ++row) {
      const std::string section = fmt::format("sections/{}/", count++);
      CHECK(elf(section + "name") == '"' + row->str(1) + '"');
      CHECK(std::stoull(elf(section + "address")) == from_hex(row->str(2)));
      CHECK(std::stoull(elf(section + "offset")) == from_hex(row->str(3)));
      CHECK(std::stoull(elf(section + "byte_size")) == from_hex(row->str(4)));
    }
    CHECK(count >= 4);
    CHECK(std::ranges::count(elf("sections"), '{') == count);
  }
}

TEST_CASE("a kernel's report has its programs and no line of a language model") {
  std::string image = elf_bytes("32-little");
  image.replace(offsetof(Elf32_Ehdr, e_machine), 2, "\xFE\xCA");
  const KernelPackage kernel(image);
  const std::string report = squeezed(kernel.inspect().out);
  for (const char* part :
       {"entry 0x0a210000, ELF32 little-endian, machine 51966", " at 0x0a210000 code\n",
        " .rodata 16 B at", " zeros\n", "stream cpu_chip0_pong.bin 12 B chiplet 0\n", "csr mode",
        "this is no language model", "nothing to do: real packages", "0 errors"}) {
    CHECK_CONTAINS(report, part);
  }
  for (const char* word : {"Plan", "max_seq_len", "n_batch", "llm", "cur_seq_len"}) {
    CHECK_MESSAGE(report.find(word) == std::string::npos, word);
  }
  CHECK_CONTAINS(kernel.inspect({"--all"}).out, "cur_seq_len[0]");
  CHECK(json_at(kernel.inspect({"--json"}), "model/max_sequence_length") == "32768");
}

TEST_CASE("an image for the reference device is a stand-in, and not damaged") {
  const auto package = source_path("testdata/reference/packed-format-1");
  CHECK_CONTAINS(run_inspect(package).out, "ccu0_chip0.elf (");
  CHECK_CONTAINS(run_inspect(package, {"--all"}).out, "a stand-in with no code (calrt-reference)");
  const Outcome json = run_inspect(package, {"--json"});
  CHECK_CONTAINS(json_at(json, "submodels/0/programs"),
                 R"("elf":null,"stand_in":"calrt-reference")");
  CHECK(json.out.find("damaged_image") == std::string::npos);
}

TEST_CASE("--diff names the sections that changed, and --exit-code says whether any did") {
  const KernelPackage before;
  const KernelPackage after(elf_bytes("32-little-changed"));
  const std::string other = after.folder.path();
  const std::string diff = before.inspect({"--diff", other}).out;
  CHECK_CONTAINS(diff, "  ~ section .rodata: 1 of 16 bytes changed, the first at 0xc\n");
  CHECK_CONTAINS(diff, "  - section .nops: 8 bytes\n");
  CHECK_CONTAINS(diff, "  + section .more: 8 bytes\n");
  CHECK(diff.find(".text") == std::string::npos);
  const Outcome json = before.inspect({"--diff", other, "--exit-code", "--json"}, 4);
  CHECK(
      json_at(json, "diff/payloads/0/sections/0") ==
      R"({"name":".rodata","size_before":16,"size_after":16,"differing_bytes":1,"first_difference":12,"header":[]})");

  std::string moved = elf_bytes("32-little");
  after.folder.write(after.kImage, moved);
  before.inspect({"--diff", other, "--exit-code"}, 0);
  moved[offsetof(Elf32_Ehdr, e_entry)] = 4;
  after.folder.write(after.kImage, moved);
  CHECK_CONTAINS(before.inspect({"--diff", other, "--exit-code"}, 4).out,
                 "  ~ entry: 0x0a210000 -> 0x0a210004\n    no section changed\n");
  CHECK_CONTAINS(before.inspect({"--exit-code"}, 2).err, "add --diff");
  before.folder.write(before.kImage, "");
  before.inspect({"--diff", other, "--exit-code", "--check"}, 1);
}

TEST_CASE("the report, the JSON, the findings and the diff go by true types") {
  const KernelPackage plain;
  const KernelPackage typed;
  typed.folder.write(kSettingsFile, R"({"tensors": {"x": "8x16xbf16", "y.sum": "4xf32@128"}})");
  const std::string report = squeezed(typed.inspect({"--tensor", "y=2x8xf32@64"}).out);
  CHECK_CONTAINS(report,
                 "in x bf16 [8,16] 256 B ping 0xc0000000 pong the same declared uint32 [64]");
  CHECK_CONTAINS(report, "out y f32 [2,8] from byte 64 256 B");
  CHECK_CONTAINS(report, "part y.sum f32 [4] from byte 128 16 B");

  const Outcome json = typed.inspect({"--json"});
  CHECK(json_at(json, "submodels/0/inputs/0/shape") == "[8,16]");
  CHECK(json_at(json, "submodels/0/inputs/0/data_type") == "\"bf16\"");
  CHECK(json_at(json, "submodels/0/inputs/0/declared/shape") == "[64]");
  CHECK(json_at(json, "submodels/0/outputs/0/parts/0/offset") == "128");

  const std::string diff = plain.inspect({"--diff", typed.folder.path()}).out;
  CHECK_CONTAINS(diff, "~ submodels[k].inputs[x].shape: [64] -> [8,16]\n");
  CHECK_CONTAINS(diff, "+ submodels[k].outputs[y].parts[y.sum]\n");
  plain.inspect({"--tensor", "x=128xbf16", "--diff", KernelPackage().folder.path(), "--exit-code"},
                0);

  typed.folder.write(kSettingsFile, R"({"tensors": {"x": "129xbf16"}})");
  CHECK_CONTAINS(typed.inspect({"--check"}, 1).out, "258 bytes, and 'x' has 256");
}

TEST_CASE("an embedder gets the document that the command prints") {
  const KernelPackage kernel;
  const Settings overrides{.tensors = {{"x", parse_tensor_view("128xbf16")}}};
  const Inspection inspection = inspect(load_calbin(kernel.folder.path()), overrides);
  CHECK(inspection.count(Severity::Warning) == 2);
  const JsonDocument printed =
      JsonDocument::parse(kernel.inspect({"--json", "--tensor", "x=128xbf16"}).out, "stdout");
  CHECK(to_json(inspection) == dump_json(printed.root().value()));
}

}  // namespace
}  // namespace calrt::test
