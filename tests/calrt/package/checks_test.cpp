#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

#include "calrt/calbin.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/sample_package.h"
#include "package/package_limits.h"
#include "text/text.h"

namespace calrt::test {
namespace {

constexpr std::string_view kModel = SamplePackage::kModel;
constexpr std::string_view kDecode = SamplePackage::kDecode;

/// The findings as "SEVERITY CODE WHERE:LINE", where WHERE is the file's name up to "_" or "/".
std::string outline(const std::vector<Finding>& findings) {
  static const std::string manual = read_file(source_path("docs/findings.md"));
  std::vector<std::string> parts;
  for (const Finding& finding : findings) {
    CHECK_FALSE(finding.remedy.empty());
    CHECK_CONTAINS(manual, fmt::format("| `{}` | {} |", finding.code, to_string(finding.severity)));
    parts.push_back(fmt::format("{} {} {}:{}", to_string(finding.severity), finding.code,
                                finding.file.substr(0, finding.file.find_first_of("_/")),
                                finding.line));
  }
  return join(parts);
}

std::vector<Finding> findings_of(const SamplePackage& sample) {
  return check_calbin(load_calbin(sample.root()));
}

void check_findings(const SamplePackage& sample, std::string_view expected, std::string_view says) {
  const std::vector<Finding> findings = findings_of(sample);
  CHECK(outline(findings) == std::string(expected));
  if (!findings.empty()) CHECK_CONTAINS(to_string(findings.back()), says);
}

struct Edit {
  std::string_view file, from, to, findings, says;
};

constexpr Edit kEdits[] = {
    {kModel, "", "", ""},
    // Weight pieces.
    {kModel, "size 0x00000400", "size 0x401", "error piece_past_end model:19",
     "has 1024 bytes and this piece needs 1025"},
    {kModel, "offset 0x00000100", "offset 0xffffffffffffff80", "error overflow model:18",
     "file offset"},
    {kModel, "vaddr 0xc0000100", "vaddr 0xffffffffffffff80", "error overflow model:18", "64 bits"},
    {kModel, "vaddr 0xc0000100", "vaddr 0xc00000ff", "error weights_overlap model:18",
     "(line 17) on chiplet 0"},
    {kModel, "00000000 00000002", "00000000 00000003", "error weights_overlap model:19",
     "on chiplet 0"},
    {kModel, "00000000 00000002", "00000000 00000000", "error empty_chip_mask model:19",
     "no chiplet"},
    {kModel, "param_blk1.bin", "../param_blk1.bin", "error path_escape model:19", "leads out"},
    {kModel, "param_blk1.bin", "/param_blk1.bin", "error path_escape model:19", "leads out"},
    {kModel, "param_blk1.bin", "two..dots.bin", "error missing_file model:19", "--parameters"},
    // Reservations: to the last byte, of any kind, and past 32 bits.
    {kModel, "vaddr 0xc0000100", "vaddr 0x2bfffff00", ""},
    {kModel, "vaddr 0xc0000100", "vaddr 0x2bfffff01", "error outside_reservation model:18",
     "0x2bfffff01..0x2c0000001"},
    {kModel, "size 20", "size 0xffffffffffffffff", "error overflow model:15", "sync_rsvd"},
    {kDecode, "0xc0001000", "0x08000000", ""},
    {kDecode, "0xc0011000", "0xbfff0000", "error outside_reservation decode:21", "'input_ids'"},
    {kDecode, "0xc0011000", "0xfffffffffffffffc", "error overflow decode:21", "64 bits"},
    // Tensors. At 0xc0000200 only the other chiplet has weights.
    {kDecode, "0xc0001000", "0xc0000200", ""},
    {kDecode, "0xc0011000", "0xc00001ff", "error tensor_over_weights decode:21",
     "line 18 of the model manifest"},
    {kDecode, "0xc0002000", "0xc0001008", ""},
    {kDecode, "0xc0002000", "0xc0001007", "error tensors_overlap decode:22",
     "'input_ids' at 0xc0001000"},
    {kDecode, "0xc0002000 0xc0012000", "0xc0001000 0xc0011000", "error tensors_overlap decode:22",
     "(line 21)"},
    {kDecode, "0xc0001000", "0xc00130f8", "error tensors_overlap decode:23", "'logits'"},
    {kDecode, "0xc0011000", "0xc0001000", "warning shared_slot_address decode:21",
     "both at 0xc0001000"},
    {kDecode, "0xc0013000", "0xc00030ff", "warning shared_slot_address decode:23", "overlap"},
    {kDecode, "size 256", "size 255", "error tensor_too_small decode:23", "needs 256"},
    {kDecode, "[2,1,64]", "[1048576,1048576,64]", "error tensor_too_small decode:23",
     "needs 140737488355328"},
    {kDecode, "[2,1,64]", "[4294967296,2147483648]", "error overflow decode:23", "shape"},
    {kDecode, "[2,1,64] type bf16", "[512] type int4", "warning unknown_type decode:23", "'int4'"},
    // Names and offsets.
    {kDecode, "ibuf position_ids", "ibuf input_ids", "error duplicate_name decode:22", "line 21"},
    {kDecode, "obuf logits", "obuf input_ids", "error duplicate_name decode:23", "line 21"},
    {kDecode, "icsr cur_seq_len[1]", "icsr cur_seq_len[0]", "error duplicate_name decode:18",
     "line 17"},
    {kDecode, "0x00000144", "256", "error duplicate_csr_offset decode:20",
     "'cur_seq_len[0]' on line 17"},
    // Programs.
    {kDecode, "ccu0_chip1.elf", "ccu0_chip0.elf", ""},
    {kDecode, "", "ccu0_chip0.elf location dram chip 0 0 3", "error duplicate_name decode:24",
     "twice"},
    {kDecode, "dram chip 00000000 00000000 00000002", "dram chip 0 0 0",
     "error empty_chip_mask decode:15", "ccu0_chip1.elf"},
    {kDecode, "cpu_chip1_pong.bin chip 00000000 00000000 00000002", "",
     "error missing_stream decode:10", "no pong stream goes to chiplet 1"},
    {kDecode, "cpu_chip0_ping.bin chip 00000000 00000000 00000001", "",
     "error missing_stream decode:9", "no ping stream goes to chiplet 0"},
    {kDecode, "cpu_chip1_ping.bin", "cpu_chip0_ping.bin", "warning stream_chip_mismatch decode:10",
     "chiplet 0"},
    {kDecode, "ccu0_chip1.elf", "../decode/ccu0_chip1.elf", "error path_escape decode:15",
     "leads out"},
    {kDecode, "ccu0_chip1.elf", "ccu1_chip1.elf", "error missing_file decode:15", "is missing"},
    {"decode/ccu0_chip0.elf", "\177ELF", "MZ", "error not_elf decode:14", "ELF magic"},
    {"decode/ccu0_chip0.elf", "F image", "", "error not_elf decode:14", "ELF magic"},
    {"decode/cpu_chip1_ping.bin", "stream", "", "error short_file decode:10", "is empty"},
    // Unknown lines.
    {kModel, "", "n_expert 128", "warning unknown_line model:20", "'n_expert 128'"},
    {kDecode, "", "lib\x1B[31m.so", "warning unknown_line decode:24", "lib\\x1b[31m.so"},
};

TEST_CASE("each edit of a manifest gives exactly its findings") {
  for (const Edit& edit : kEdits) {
    INFO(edit.file, ": ", edit.from, " -> ", edit.to);
    const SamplePackage sample;
    sample.edit(edit.file, edit.from, edit.to);
    check_findings(sample, edit.findings, edit.says);
  }
}

TEST_CASE("what stands in place of a payload is called what it is") {
  for (const std::string file :
       {"param_blk0.bin", "decode/ccu0_chip0.elf", "decode/cpu_chip0_ping.bin"}) {
    CAPTURE(file);
    const std::string place = file.ends_with(".elf") ? " decode:14"
                              : file[0] == 'd'       ? " decode:8"
                                                     : " model:17";
    const SamplePackage sample;
    const Scratch elsewhere;
    std::filesystem::rename(sample / file, elsewhere / "moved");
    check_findings(sample, "error missing_file" + place, "is missing");
    std::filesystem::create_symlink(elsewhere / "moved", sample / file);
    check_findings(sample, "", "");
    std::filesystem::remove(elsewhere / "moved");
    check_findings(sample, "error missing_file" + place, "a link to nothing");
    elsewhere.write("moved", kLfsPointer);
    check_findings(sample, "error git_lfs_pointer" + place, "git lfs pull");
    std::filesystem::remove(sample / file);
    REQUIRE(::mkfifo((sample / file).c_str(), 0600) == 0);
    check_findings(sample, "error unreadable_file" + place, "': is a FIFO; put");
    std::filesystem::remove(sample / file);
    std::filesystem::create_directory(sample / file);
    check_findings(sample, "error unreadable_file" + place, "is a folder");
    std::filesystem::remove(sample / file);
    std::filesystem::create_symlink(sample / file, sample / file);
    check_findings(sample, "error unreadable_file" + place, "symbolic links");
  }
}

TEST_CASE("weight files that lie elsewhere are checked there, past 4 GiB too") {
  const SamplePackage sample;
  const Scratch elsewhere;
  std::filesystem::remove(sample / "param_blk1.bin");
  sample.edit(kModel, "size 0x00000400", "size 0x100000400");
  Calbin package = load_calbin(sample.root());
  package.weight_files["param_blk1.bin"] = elsewhere / "block";
  CHECK_CONTAINS(check_calbin(package).at(0).message, "block' is missing");
  elsewhere.write("block", std::string(0x400, 'w'));
  CHECK(outline(check_calbin(package)) == "error piece_past_end model:19");
  std::filesystem::resize_file(elsewhere / "block", 0x100000400);
  CHECK(outline(check_calbin(package)) == "");
}

TEST_CASE("tensors are checked on the lowest chiplet of their graph") {
  const SamplePackage sample;
  Calbin package = load_calbin(sample.root());
  Submodel& graph = package.submodels[0];
  std::erase_if(graph.programs, [](const Program& program) { return program.chips[0]; });
  graph.inputs[0].addresses[0] = 0xc0000200;
  CHECK(outline(check_calbin(package)) == "error tensor_over_weights decode:21");
}

TEST_CASE("a package without graphs, programs or a safe name is reported and not thrown") {
  const SamplePackage sample;
  Calbin package = load_calbin(sample.root());
  package.submodels = {{.name = "bare"}};
  CHECK(outline(check_calbin(package)) ==
        "error missing_stream bare:0, error missing_stream bare:0");
  package.submodels = {load_calbin(sample.root()).submodels[0]};
  package.submodels[0].name = "..";
  CHECK(outline(check_calbin(package)) == "error path_escape ..:0");
  package.submodels.clear();
  CHECK(outline(check_calbin(package)) == "error no_submodel model:0");
}

TEST_CASE("all findings come from one pass, in file and line order") {
  const SamplePackage sample;
  sample.write("calrt.json", R"({"vocab_size": 64})");
  sample.write("decode/pld_cpu_chip0_ping.bin", "");
  sample.write("param_blk0.bin", "short");
  sample.edit(kDecode, "size 8", "size 7");
  sample.edit(kDecode, "calc_mchip", "calc_chips");
  const std::vector<Finding> findings = findings_of(sample);
  CHECK(outline(findings) ==
        "warning unknown_key calrt.json:0, warning unknown_line decode:4, error tensor_too_small "
        "decode:21, error piece_past_end model:17, error piece_past_end model:18");
  CHECK_CONTAINS(findings.at(0).remedy, "vocabulary_size");
}

TEST_CASE("thousands of records at one address give a bounded list") {
  constexpr std::size_t kRecords = 5000;
  const SamplePackage sample;
  Calbin package = load_calbin(sample.root());
  package.weights.assign(kRecords, {"param_blk0.bin", 0, {0xc0000000, 16}, ChipMask(0xFF), 17});
  const std::vector<Finding> findings = check_calbin(package);
  REQUIRE(findings.size() == kMaxFindingsPerCode + 1);
  CHECK(outline({findings[0], findings[1]}) ==
        "note findings_omitted model:0, error weights_overlap model:17");
  CHECK(findings[0].message == "only 100 of the 4999 weights_overlap findings are listed");
}

TEST_CASE("what may be a submodel and cannot be looked into gets a warning") {
  const SamplePackage sample;
  std::filesystem::create_symlink("gone", sample / ".#hidden");
  check_findings(sample, "", "");
  for (const char* target : {"gone", "graph"}) {
    std::filesystem::create_symlink(target, sample / "graph");
    check_findings(sample, "warning skipped_entry graph:0", fmt::format("a link to '{}'", target));
    std::filesystem::remove(sample / "graph");
  }
  if (::geteuid() == 0) return report_skip("root can enter every folder");
  for (const char* name : {"graph", "lost+found"})
    REQUIRE(::mkdir((sample / name).c_str(), 0400) == 0);
  check_findings(sample, "warning skipped_entry graph:0", "cannot be entered");
}

}  // namespace
}  // namespace calrt::test
