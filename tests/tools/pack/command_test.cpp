// The program, and that it loses nothing and leaves no half package.

#include <csignal>

#include <fmt/format.h>

#include "calrt/calbin.h"
#include "harness/process.h"
#include "json/json.h"
#include "model_copy.h"
#include "pack/readers/safetensors.h"
#include "pack/staged_package.h"
#include "text/text.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;
using Names = std::set<std::string>;

/// Makes the model's embedding `rows` long, in a sparse file of zeros.
void enlarge(const ModelCopy& model, std::uint64_t rows) {
  model.edit("config.json", "\n}", fmt::format(R"(, "vocab_size": {}}})", rows));
  auto tensors = tools::read_safetensors_folder(model.source);
  tensors.at("model.embed_tokens.weight").shape[0] = rows;
  std::vector<std::string> entries;
  std::uint64_t end = 0;
  for (const auto& [name, tensor] : tensors) {
    const std::uint64_t start = std::exchange(end, end + *tools::byte_size_of(name, tensor, {}));
    entries.push_back(fmt::format(R"("{}":{{"dtype":"F16","shape":{},"data_offsets":[{},{}]}})",
                                  name, format_shape(tensor.shape), start, end));
  }
  const std::string header = with_length("{" + join(entries) + "}");
  write_file(model.source / "model.safetensors", header);
  fs::resize_file(model.source / "model.safetensors", header.size() + end);
}

TEST_CASE("calrt-pack takes its options and reports what it made") {
  const ModelCopy model("qwen2");
  const Outcome outcome =
      run("calrt-pack", {model.source, model.out / "deep/er/", "--max-seq-len", "512", "--batch",
                         "3", "--prefill-chunk", "7", "--logits", "flat", "--logits-type", "bf16",
                         "--chips", "2", "--json"});
  REQUIRE(outcome.status == 0);
  CHECK_CONTAINS(outcome.err, "beyond the 256 tokens");
  CHECK_CONTAINS(outcome.err, "--tokenizer");
  const auto report = JsonDocument::parse(outcome.out, "stdout");
  CHECK(report.root().at("architecture").as_string() == "qwen2");
  // The embedding, two layers of attention, biases, feed-forward and norms, and the last norm.
  CHECK(report.root().at("parameters").as_uint64() ==
        61 * 18 + 2 * (48 * 18 + 30 + 63 * 18 + 36) + 18);

  const Calbin package = load_calbin(model.out / "deep/er");
  CHECK(package.max_sequence_length == 512);
  CHECK(package.weights.size() == 2);
  CHECK(package.find_submodel("prefill")->inputs[0].shape == std::vector<std::uint64_t>{1, 7});
  CHECK(package.find_submodel("decode")->outputs[0].byte_size == 3 * 61 * 2);
}

TEST_CASE("help and usage errors keep their form with any version of CLI11") {
  const std::string help = run("calrt-pack", {"--help"}).out;
  CHECK_CONTAINS(help, "\nExamples:\n  calrt-pack ");
  CHECK(help.ends_with('\n'));
  const std::string lower = to_lower(help);
  CHECK(lower.find("\noptions:") == lower.rfind("\noptions:"));
  CHECK_CONTAINS(run("calrt-pack", {"a", "b", "c"}).err, "calrt-pack: error: The following");
}

TEST_CASE("calrt-pack says that it is no compiler, and how it failed") {
  const ModelCopy model("qwen2");
  CHECK_CONTAINS(run("calrt-pack", {"--help"}).out, "no compiler for the NPU");
  CHECK(run("calrt-pack", {model.source}).status == 2);
  CHECK(run("calrt-pack", {model.source, ""}).status == 2);
  CHECK(run("calrt-pack", {model.source, model.out, "--batch", "0"}).status == 2);
  CHECK(run("calrt-pack", {model.source, model.out, "--logits", "round"}).status == 2);
  CHECK(run("calrt-pack", {model.source / "config.json", model.out}).status == 1);
  CHECK_CONTAINS(run("calrt-pack", {model.source, model.out}).out, "no NPU code");
  const Outcome again = run("calrt-pack", {model.source, model.out, "--json"});
  CHECK(again.status == 1);
  CHECK_CONTAINS(again.out, R"("code": "bad_input")");
  CHECK(run("calrt-pack", {model.source, model.out, "--force"}).status == 0);
}

TEST_CASE("a package is replaced only when asked, and then whole") {
  const ModelCopy model("qwen3");
  fs::create_directory(model.out);
  model.pack({.chips = 2});
  CHECK_ERROR(model.pack(), BadInput, "--force");
  CHECK(load_calbin(model.out).weights.size() == 2);
  model.pack({.force = true});
  CHECK_FALSE(names_in(model.out).contains("param_blk1.bin"));
  CHECK(names_in(model.scratch.path()) == Names{"model", "out"});
}

TEST_CASE("--force replaces nothing but a package") {
  ModelCopy model("qwen3");
  SUBCASE("a folder") { model.scratch.write("out/notes.txt", "mine"); }
  SUBCASE("a folder with a stray manifest") {
    model.scratch.write("out/model_memory_reserved_info.txt", "model_arch x\n");
  }
  SUBCASE("a folder of packages") { tools::pack({.source = model.source, .out = model.out / "a"}); }
  SUBCASE("a file") { model.scratch.write("out", ""); }
  SUBCASE("the source") { model.out = model.source; }
  const Names before = names_in(model.scratch.path());
  CHECK_ERROR(model.pack({.force = true}), BadInput, "no package");
  CHECK(names_in(model.scratch.path()) == before);
}

TEST_CASE("--force does not remove what it packs from") {
  ModelCopy model("qwen3");
  model.pack();
  model.source = model.scratch.copy(model.source, "out/source");
  CHECK_ERROR(model.pack({.force = true}), BadInput, "would be lost");
  CHECK(fs::exists(model.source / "model.safetensors"));
}

TEST_CASE("a link to a package is followed") {
  ModelCopy model("qwen3");
  model.pack();
  fs::create_directory_symlink(model.out, model.scratch / "link");
  tools::pack({.source = model.source, .out = model.scratch / "link", .batch = 9, .force = true});
  CHECK(fs::is_symlink(model.scratch / "link"));
  CHECK(load_calbin(model.out).batch_size == 9);
}

TEST_CASE("what happens while packing loses nothing") {
  const ModelCopy model("qwen3");
  const auto pack_while = [&](const std::function<void()>& event) {
    model.pack(
        {.chips = 2, .force = true, .progress = [&](std::uint64_t, std::uint64_t) { event(); }});
  };
  SUBCASE("a second run is turned away") {
    pack_while([&] { CHECK_ERROR(model.pack(), Io, "another calrt-pack"); });
    CHECK_NOTHROW(throw_if_errors(check_calbin(load_calbin(model.out))));
  }
  SUBCASE("a folder appears in the package's place") {
    CHECK_ERROR(pack_while([&] { model.scratch.write("out/notes.txt", "mine"); }), BadInput,
                "no package");
    CHECK(names_in(model.out) == Names{"notes.txt"});
  }
  SUBCASE("the source shrinks") {
    CHECK_ERROR(pack_while([&] { fs::resize_file(model.source / "model.safetensors", 99); }),
                BadInput, "truncated");
    CHECK(names_in(model.scratch.path()) == Names{"model"});
  }
}

TEST_CASE("a disk without room is noticed first") {
  const Scratch scratch;
  const tools::StagedPackage staged(scratch / "out", false);
  CHECK_NOTHROW(staged.check_room_for(1));
  CHECK_ERROR(staged.check_room_for(1ULL << 62), Io, "make room");
}

TEST_CASE("a write that fails part-way, as on a full disk, leaves the old package") {
  const ModelCopy model("qwen3");
  model.pack({.batch = 9});
  // The limit would cut a coverage build's counts short, so they are not written.
  const Outcome outcome =
      run("/bin/sh", {"-c", R"(ulimit -f 8 && GCOV_PREFIX=/dev/null exec "$@")", "sh",
                      build_path("bin/calrt-pack"), model.source, model.out, "--force"});
  CHECK(outcome.status == 1);
  CHECK_CONTAINS(outcome.err, "cannot write");
  CHECK(load_calbin(model.out).batch_size == 9);
  CHECK(names_in(model.scratch.path()) == Names{"model", "out"});
}

TEST_CASE("a package that a kill left between two renames is put back") {
  const ModelCopy model("qwen3");
  model.pack({.batch = 9});
  fs::create_directories(model.scratch / ".out.calrt-partial/new");
  fs::rename(model.out, model.scratch / ".out.calrt-partial/old");
  CHECK_ERROR(model.pack(), BadInput, "add --force");
  CHECK(load_calbin(model.out).batch_size == 9);
  model.pack({.batch = 2, .force = true});
  CHECK(load_calbin(model.out).batch_size == 2);
  CHECK(names_in(model.scratch.path()) == Names{"model", "out"});
}

TEST_CASE("a kill leaves the old package, and nothing that loads as a new one") {
  const ModelCopy model("qwen3");
  model.pack({.batch = 9});
  enlarge(model, 1U << 24);  // 768 MiB, so that the signal comes long before the end.
  for (const int signal : {SIGKILL, SIGINT}) {
    Process packer("calrt-pack", {model.source, model.out, "--force", "--verbose"});
    packer.wait_for_output("writing param_blk0.bin");
    packer.signal(signal);
    CHECK(packer.wait().status == 128 + signal);
    CHECK(load_calbin(model.out).batch_size == 9);
    if (signal == SIGKILL) {
      CHECK(fs::exists(model.scratch / ".out.calrt-partial/new"));
      CHECK_THROWS_AS(load_calbin(model.scratch / ".out.calrt-partial/new"), Error);
    }
  }
  CHECK(names_in(model.scratch.path()) == Names{"model", "out"});
}

TEST_CASE("a large tensor is copied in steps, with progress") {
  const ModelCopy model("qwen3");
  enlarge(model, 300'001);
  std::vector<std::uint64_t> reports;
  const auto summary =
      model.pack({.progress = [&](std::uint64_t done, std::uint64_t) { reports.push_back(done); }});
  CHECK(reports.size() > 3);
  CHECK(reports.back() == summary.weight_bytes);
  CHECK(fs::file_size(model.out / "param_blk0.bin") == summary.weight_bytes);
}

}  // namespace
}  // namespace calrt::test
