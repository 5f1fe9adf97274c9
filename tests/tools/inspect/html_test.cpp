#include <regex>

#include <fmt/format.h>

#include "harness/sample_package.h"
#include "inspecting.h"

namespace calrt::test {
namespace {

std::string page_of(const SamplePackage& sample, std::vector<std::string> options = {}) {
  const Scratch folder;
  options.insert(options.end(), {"--html", folder / "report.html"});
  run_inspect(sample.root(), options);
  return read_file(folder / "report.html");
}

struct DrawnBlock {
  int left, top, width, height;
};

/// The first block whose tooltip starts with `title`.
DrawnBlock drawn(const std::string& page, const std::string& title) {
  const std::size_t start = page.find("<g><title>" + title);
  REQUIRE(start != std::string::npos);
  const std::string group = page.substr(start, 400);
  std::smatch box;
  REQUIRE(std::regex_search(group, box,
                            std::regex(R"re(x="(\d+)" y="(\d+)" width="(\d+)" height="(\d+)")re")));
  return {std::stoi(box[1]), std::stoi(box[2]), std::stoi(box[3]), std::stoi(box[4])};
}

TEST_CASE("the page has the report and a picture of each chiplet, and needs no other file") {
  const SamplePackage sample;
  const std::string page = page_of(sample, {"--tensor", "decode/input_ids=2x1xint32"});
  for (const char* part : {"vocabulary 64, context 128", "int32 [2,1]", "cpu_chip1_pong.bin",
                           "memory map of chiplet 0", "memory map of chiplet 1", "2 pieces"}) {
    CHECK_CONTAINS(page, part);
  }
  for (const char* part : {"<script", "src=", "url(", "://", "<link"}) {
    CHECK_MESSAGE(page.find(part) == std::string::npos, part);
  }
  const DrawnBlock weights = drawn(page, "param_blk0.bin");
  const DrawnBlock decode = drawn(page, "input_ids ping, decode");
  const DrawnBlock prefill = drawn(page, "input_ids ping, prefill");
  CHECK(weights.top + weights.height < decode.top);
  // These two start at one address, and the second is longer.
  CHECK(decode.top == prefill.top);
  CHECK(decode.left + decode.width <= prefill.left);
  CHECK(decode.height < prefill.height);
}

TEST_CASE("a package's text stays text on the page") {
  const std::string attack = "<x-y>\"'&\x1B\xFF";
  const SamplePackage clean;
  const SamplePackage sample;
  for (const char* field : {"v9.1", "synthetic", "sample", "param_blk1.bin", "n_dim"}) {
    sample.edit(sample.kModel, field, field + attack);
  }
  for (const char* field : {"llm_decode", "[cpu", "cur_seq_len[1]", "logits", "bf16", "ccu0"}) {
    sample.edit(sample.kDecode, field, field + attack);
  }
  std::filesystem::rename(sample / "prefill", sample / ("prefill" + attack));
  const Scratch elsewhere;
  const std::string page = page_of(sample, {"--diff", elsewhere.copy(clean.root(), attack)});
  CHECK_CONTAINS(page, R"(sample&#60;x-y&#62;&#34;&#39;&#38;\x1b\xff)");
  CHECK(page.find("<x-y") == std::string::npos);
  CHECK(page.find_first_of("\x1B\xFF") == std::string::npos);
}

TEST_CASE("the page copes with ranges that overflow, and with too many") {
  const SamplePackage sample;
  sample.edit(sample.kModel, "size 8589934592", "size 0xffffffffffffffff");
  sample.edit(sample.kModel, "size 0x00000400", "size 0xfffffffffffffff0");
  sample.edit(sample.kDecode, "0xc0011000 size 8", "0xffffffffffffffff size 8");
  sample.edit(sample.kDecode, "size 256", "size 0");
  CHECK_CONTAINS(page_of(sample), "0xffffffffffffffff</text>");
  const auto add_pieces = [&](int count, std::string_view chips) {
    std::string pieces;
    while (count-- > 0) pieces += fmt::format("w.bin offset 0 vaddr 0 size 1 chip {}\n", chips);
    sample.edit(sample.kModel, "", pieces);
  };
  add_pieces(300, "0 0 4");
  CHECK_CONTAINS(page_of(sample), "and 44 more; --memory lists them");
  add_pieces(2100, "ffffffff ffffffff ffffffff");
  CHECK_CONTAINS(page_of(sample), "the limit is 200000");
}

TEST_CASE("--html replaces no file of a package, under whatever name") {
  const SamplePackage sample;
  const SamplePackage other;
  const Scratch elsewhere;
  sample.write("tokenizer.json", "{}");
  std::filesystem::create_symlink(sample / "param_blk0.bin", elsewhere / "soft.html");
  std::filesystem::create_hard_link(sample / sample.kDecode, elsewhere / "hard.html");
  const auto supplied = elsewhere.write("block", "weights");
  const auto refuse = [&](const std::filesystem::path& path) {
    const Outcome outcome = run_inspect(
        sample.root(),
        {"--html", path, "--diff", other.root(), "--parameters", "1=" + supplied.string()}, 2);
    CHECK_CONTAINS(outcome.err, "and --html; give each its own file");
  };
  for (const auto& path : {sample / sample.kModel, sample / "prefill/../decode/ccu0_chip0.elf",
                           sample / "tokenizer.json", elsewhere / "soft.html",
                           elsewhere / "hard.html", supplied, other / other.kPrefill}) {
    CAPTURE(path);
    const std::string before = read_file(path);
    refuse(path);
    CHECK(read_file(path) == before);
  }
  refuse(sample / "calrt.json");
  for (int run = 0; run < 2; ++run) run_inspect(sample.root(), {"--html", sample / "report.html"});
}

TEST_CASE("a page on stdout is mixed with nothing") {
  const SamplePackage sample;
  for (const char* name : {"/dev/stdout", "-"}) {
    CHECK(run_inspect(sample.root(), {"--html", name}).out == page_of(sample));
    run_inspect(sample.root(), {"--html", name, "--json"}, 2);
  }
}

}  // namespace
}  // namespace calrt::test
