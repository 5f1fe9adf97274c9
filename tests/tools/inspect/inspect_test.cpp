#include <algorithm>

#include <fmt/format.h>

#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "harness/sample_package.h"
#include "inspecting.h"

namespace calrt::test {
namespace {

constexpr std::string_view kModel = SamplePackage::kModel;
constexpr std::string_view kDecode = SamplePackage::kDecode;

TEST_CASE("the report shows the model, plan, weights, graphs and findings on one screen") {
  const SamplePackage sample;
  const Outcome outcome = run_inspect(sample.root());
  CHECK(outcome.err.empty());
  for (const char* part :
       {"Model sample, type llm, target synthetic, compiler v9.1, chiplets 0-1",
        "vocabulary 64, context 128, 2 KV rows", "16 prompt tokens a job, jobs can overlap",
        "prefill prefill tiled bf16 logits, a row per token; its name contains",
        "decode decode flat bf16 logits;", "dram 8 GiB at 0xc0000000",
        "param_blk0.bin 512 B 2 pieces from 0xc0000000 chiplet 0",
        "Graph decode llm_decode, chiplets 0-1, units cpu+ccu, 2 images, 4 streams",
        "out logits bf16 [2,1,64] 256 B ping 0xc0003000 pong 0xc0013000 logits",
        "csr past_kv_cur_seq_len[0..1] at 0x140, 4 apart", "Findings none"}) {
    CHECK_CONTAINS(squeezed(outcome.out), part);
  }
  CHECK(std::ranges::count(outcome.out, '\n') <= 30);
}

TEST_CASE("long lists are cut short unless --all is given") {
  const SamplePackage sample;
  for (int i = 0; i < 20; ++i) {
    sample.edit(
        kDecode, "",
        fmt::format("obuf extra{0} shape [1] type u8 vaddr 0xd00000{0:02} 0xd00000{0:02} size 1\n",
                    i));
    std::filesystem::create_directory_symlink("prefill", sample / fmt::format("other{}", i));
  }
  const std::string report = run_inspect(sample.root()).out;
  CHECK_CONTAINS(report, "and 14 more; --all lists them");
  CHECK_CONTAINS(report, "and 17 more; --check lists them");
  CHECK_CONTAINS(squeezed(report), "Graph prefill");
  CHECK_CONTAINS(squeezed(report), "Graphs and 13 more");
  CHECK(report.find("extra19") == std::string::npos);
  const std::string all = run_inspect(sample.root(), {"--all"}).out;
  CHECK_CONTAINS(all, "out  extra19");
  CHECK(all.find("more;") == std::string::npos);
}

TEST_CASE("--json has the documented fields") {
  const SamplePackage sample;
  sample.write("calrt.json", R"({"vocabulary_size": 50})");
  sample.edit(kDecode, "0xc0013000", "0x2b0000000");
  const Outcome outcome = run_inspect(sample.root(), {"--json", "--vocab", "60"});
  CHECK(json_at(outcome, "version") == "1");
  CHECK(json_at(outcome, "plan/prefill_model") == "\"prefill\"");
  CHECK(json_at(outcome, "plan/vocabulary_size") == "60");
  CHECK(json_at(outcome, "settings") == R"({"vocabulary_size":50})");
  CHECK(json_at(outcome, "model/chips") == "[0,1]");
  CHECK(json_at(outcome, "submodels/0/type") == "\"llm_decode\"");
  CHECK(json_at(outcome, "submodels/0/units") == R"(["cpu","ccu"])");
  CHECK(json_at(outcome, "submodels/0/outputs/0") ==
        R"({"name":"logits","shape":[2,1,64],"data_type":"bf16","ping_address":3221237760,)"
        R"("pong_address":11542724608,"byte_size":256,"index":0,"role":"logits","line":23})");
  CHECK(json_at(outcome, "submodels/0/inputs/0/shape") == "[2]");
  CHECK(json_at(outcome, "weights/2/chips") == "[1]");
  CHECK(json_at(outcome, "findings") == "[]");
  CHECK(json_at(outcome, "memory") == "absent");
}

TEST_CASE("only --check turns an error finding into a failure") {
  const SamplePackage sample;
  sample.edit(kModel, "", "n_expert 8\n");
  CHECK_CONTAINS(run_inspect(sample.root(), {"--check"}).out, "0 errors, 1 warning, 0 notes");

  std::filesystem::remove(sample / "param_blk1.bin");
  sample.edit(kDecode, "cur_seq_len[0]", "length");
  CHECK_CONTAINS(run_inspect(sample.root()).out, "breaks the language-model contract");
  const std::string check = run_inspect(sample.root(), {"--check"}, 1).out;
  CHECK(check.starts_with("decode/submodel_memory_reserved_info.txt: error: "));
  CHECK_CONTAINS(
      check,
      "[missing_csr]\nmodel_memory_reserved_info.txt:19: error: 'param_blk1.bin' is missing");
  CHECK(check.ends_with("\n2 errors, 1 warning, 0 notes\n"));

  const Outcome json = run_inspect(sample.root(), {"--check", "--json"}, 1);
  CHECK(json_at(json, "plan") == "null");
  CHECK(
      json_at(json, "findings/1")
          .starts_with(
              R"({"severity":"error","code":"missing_file","file":"model_memory_reserved_info.txt","line":19,"message":)"));
}

TEST_CASE("--parameters supplies weight files") {
  const SamplePackage sample;
  const Scratch weights;
  std::filesystem::rename(sample / "param_blk1.bin", weights / "param_blk1.bin");
  run_inspect(sample.root(), {"--check"}, 1);
  run_inspect(sample.root(), {"--check", "--parameters", weights.path()}, 0);
}

TEST_CASE("a failure is a message on stderr, or one JSON document") {
  const SamplePackage sample;
  const Outcome text = run_inspect(sample / "decode", {}, 1);
  CHECK(text.out.empty());
  CHECK_CONTAINS(text.err, "point at the package's folder");
  CHECK(json_at(run_inspect(sample.root(), {"--json", "--diff", sample / "decode"}, 1),
                "error/code") == "\"bad_package\"");
  CHECK(json_at(run_inspect(sample.root(), {"--json", "--vocab", "0"}, 2), "error/code") ==
        "\"usage\"");
  CHECK(run("calrt-inspect", {}).status == 2);
  sample.edit(kModel, "n_head 4", "n_head four");
  CHECK_CONTAINS(run_inspect(sample.root(), {}, 1).err, "model_memory_reserved_info.txt:10: ");
}

TEST_CASE("--memory draws each chiplet's addresses") {
  const SamplePackage sample;
  sample.edit(kDecode, "0xc0012000", "0x100");
  const std::string map = squeezed(run_inspect(sample.root(), {"--memory"}).out);
  for (const char* part :
       {"Chiplet 0\n dram 8 GiB at 0xc0000000, 4.8 KiB used\n |#..i..i..o",
        "0xc0000100 256 B weights param_blk0.bin\n 0xc0000200 3.5 KiB free\n",
        "decode/input_ids ping\n 0xc0001000 64 B input prefill/input_ids ping (shared)",
        "outside every reservation\n 0x00000100 8 B input decode/position_ids pong",
        "sram 4 KiB at 0x08000000, nothing used",
        "Chiplet 1\n dram 8 GiB at 0xc0000000, 1 KiB used"}) {
    CHECK_CONTAINS(map, part);
  }
  const Outcome json = run_inspect(sample.root(), {"--memory", "--json"});
  CHECK(json_at(json, "memory/0/areas/0/used_bytes") == std::to_string(512 + 2 * (64 + 64 + 2048)));
  CHECK(json_at(json, "memory/0/areas/3/reservation") == "null");
  CHECK(
      json_at(json, "memory/1/areas/0/regions") ==
      R"([{"kind":"weights","name":"param_blk1.bin","submodel":null,"slot":null,"address":3221225472,"byte_size":1024}])");
}

TEST_CASE("--memory copes with ranges that are empty or overflow, and has a limit") {
  const SamplePackage sample;
  sample.edit(kModel, "size 8589934592", "size 0xffffffffffffffff");
  sample.edit(kModel, "size 0x00000400", "size 0xfffffffffffffff0");
  sample.edit(kDecode, "0xc0011000 size 8", "0xffffffffffffffff size 8");
  sample.edit(kDecode, "size 256", "size 0");
  CHECK_CONTAINS(run_inspect(sample.root(), {"--all", "--memory"}).out, "0xffffffffffffffff");
  std::string pieces;
  for (int i = 0; i < 2100; ++i)
    pieces += "w.bin offset 0 vaddr 0 size 1 chip ffffffff ffffffff ffffffff\n";
  sample.edit(kModel, "", pieces);
  CHECK_CONTAINS(run_inspect(sample.root(), {"--memory"}, 1).err, "the limit is 200000");
}

TEST_CASE("--diff ignores layout and line numbers") {
  const SamplePackage before;
  const SamplePackage after;
  after.edit(kModel, "n_batch 2\n", "\r\n\r\nn_batch\t0x2\r\n");
  after.edit(kDecode, "icsr cur_seq_len[0] offset 0x00000100\n", "");
  after.edit(kDecode, "", "icsr cur_seq_len[0] offset 256\n");
  after.edit(kDecode, "s32", "INT32");
  CHECK(run_inspect(before.root(), {"--diff", after.root()}).out == "no differences\n");
  CHECK(json_at(run_inspect(before.root(), {"--json", "--diff", after.root()}), "diff/identical") ==
        "true");
}

TEST_CASE("--diff shows each changed record") {
  const SamplePackage before;
  const SamplePackage after;
  after.edit(kModel, "max_seq_len 128", "max_seq_len 256");
  after.edit(kModel, "vaddr 0xc0000100", "vaddr 0xc0000200");
  after.edit(kModel, "sync_rsvd", "kv_rsvd");
  after.edit(kDecode, "[2,1,64]", "[2,64]");
  after.edit(kDecode, "", "icsr mode offset 4\n");
  after.write("calrt.json", R"({"row_per_token": true})");
  CHECK(run_inspect(before.root(), {"--diff", after.root()}).out ==
        "~ model.max_sequence_length: 128 -> 256\n"
        "+ model.unknown_lines[kv_rsvd vaddr 0x0a000000 size 20]\n"
        "~ plan.maximum_sequence_length: 128 -> 256\n"
        "~ settings.row_per_token: none -> true\n"
        "- reservations[sync]\n"
        "~ weights[param_blk0.bin@0x100].address: 0xc0000100 -> 0xc0000200\n"
        "~ submodels[decode].outputs[logits].shape: [2,1,64] -> [2,64]\n"
        "+ submodels[decode].csrs[mode]\n"
        "8 differences\n");
  CHECK(json_at(run_inspect(before.root(), {"--json", "--diff", after.root()}), "diff/changes/0") ==
        R"({"path":"model.max_sequence_length","before":128,"after":256})");
}

TEST_CASE("--diff follows a package's only graph through a new name") {
  const SamplePackage before;
  const SamplePackage after;
  std::filesystem::remove_all(before / "prefill");
  std::filesystem::remove_all(after / "prefill");
  after.edit(kDecode, "size 256", "size 512");
  after.write("decode/cpu_chip0_ping.bin", "Stream");
  std::filesystem::rename(after / "decode", after / "decode2");
  const std::string diff = run_inspect(before.root(), {"--diff", after.root()}).out;
  CHECK_CONTAINS(diff, R"(~ submodels[decode].name: "decode" -> "decode2")");
  CHECK_CONTAINS(diff, "~ submodels[decode].outputs[logits].byte_size: 256 -> 512");
  CHECK_CONTAINS(diff, "~ payloads[decode/cpu_chip0_ping.bin]: 1 of 6 bytes changed");
}

TEST_CASE("--diff compares the content of payloads") {
  const SamplePackage before;
  const SamplePackage after;
  std::string weights(700'000, 'w');
  before.write("param_blk0.bin", weights);
  weights[0x50001] = weights.back() = 'x';
  after.write("param_blk0.bin", weights);
  after.edit("decode/ccu0_chip0.elf", "", "!");
  after.write("decode/cpu_chip0_ping.bin", kLfsPointer);
  std::filesystem::remove(before / "param_blk1.bin");
  std::filesystem::remove(after / "param_blk1.bin");
  CHECK(run_inspect(before.root(), {"--diff", after.root()}).out ==
        "~ payloads[decode/ccu0_chip0.elf]: 10 bytes -> 11 bytes\n"
        "~ payloads[decode/cpu_chip0_ping.bin]: 6 bytes -> not readable\n"
        "~ payloads[param_blk0.bin]: 2 of 700000 bytes changed, the first at 0x50001\n"
        "3 differences; 1 payload not compared, being readable in neither package\n");
  const Outcome json =
      run_inspect(before.root(), {"--json", "--check", "--memory", "--diff", after.root()}, 1);
  CHECK(
      json_at(json, "diff/payloads/2") ==
      R"({"file":"param_blk0.bin","size_before":700000,"size_after":700000,"differing_bytes":2,"first_difference":327681})");
  CHECK(json_at(json, "diff/not_compared") == R"(["param_blk1.bin"])");
  CHECK(json_at(json, "memory/1/chip") == "1");
}

TEST_CASE("no text of a package can steer a terminal") {
  const std::string noise = "\x1B(0\x07\xC2\x9B\x7F\xFF";
  const SamplePackage clean;
  const SamplePackage sample;
  for (const char* field : {"v9.1", "synthetic", "sample", "param_blk1.bin", "n_dim"}) {
    sample.edit(kModel, field, field + noise);
  }
  for (const char* field : {"llm_decode", "[cpu", "cur_seq_len[1]", "logits", "bf16"}) {
    sample.edit(kDecode, field, field + noise);
  }
  std::filesystem::rename(sample / "prefill", sample / ("prefill" + noise));
  std::vector<std::string> options{"--all", "--memory", "--check", "--diff", clean.root()};
  const std::string text = run_inspect(sample.root(), options, 1).out;
  CHECK_CONTAINS(text, R"(sample\x1b(0\x07\xc2\x9b\x7f\xff)");
  options.emplace_back("--json");
  const Outcome json = run_inspect(sample.root(), options, 1);
  CHECK(json_at(json, "model/architecture") == "\"sample\\u001b(0\\u0007\xC2\x9B\x7F\uFFFD\"");
  CHECK((text + json.out).find_first_of("\x1B\x07\x9B\x7F\xFF") == std::string::npos);
}

TEST_CASE("real packages are reported as what they are") {
  const auto tiny = real_package("tiny");
  const auto resize = real_package("resize");
  if (!tiny || !resize) return;
  CHECK_CONTAINS(run_inspect(*resize).out, "this is no language model");
  CHECK(json_at(run_inspect(*resize, {"--json"}), "plan") == "null");
  CHECK_CONTAINS(run_inspect(*tiny).out, "decode-only");
  CHECK(json_at(run_inspect(*tiny, {"--json"}), "plan/vocabulary_size") == "null");
  const Outcome stated = run_inspect(*tiny, {"--json", "--vocab", "512", "--logits-type", "f32"});
  CHECK(json_at(stated, "plan/vocabulary_size") == "512");
  CHECK(json_at(stated, "plan/decode_logits/data_type") == "\"f32\"");
}

TEST_CASE("a copy of a graph's folder, and a broken link in place of one, are reported") {
  const SamplePackage sample;
  std::filesystem::copy(sample / "decode", sample / "Copy of decode");
  std::filesystem::remove_all(sample / "prefill");
  std::filesystem::create_directory_symlink("../gone", sample / "prefill");
  const Outcome outcome = run_inspect(sample.root(), {"--check"});
  CHECK_CONTAINS(outcome.out, "warning: 'Copy of decode' is chosen over 'decode' only because");
  CHECK_CONTAINS(outcome.out, "prefill: warning: 'prefill' is a link to '../gone', which cannot");
  // Every command that loads the package says this.
  CHECK_CONTAINS(outcome.err, "prefill: skipped a link to '../gone'");
}

}  // namespace
}  // namespace calrt::test
