#include <csignal>

#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "json/json.h"

namespace calrt::test {
namespace {

JsonDocument json_of(const Outcome& outcome, int status = 0) {
  REQUIRE_MESSAGE(outcome.status == status, outcome.out, outcome.err);
  return JsonDocument::parse(outcome.out, "stdout");
}

/// The checks that `calrt-device check` skips, all others having passed.
std::string skipped_by(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"check", "--json"});
  const JsonDocument report = json_of(run("calrt-device", arguments));
  std::string skipped;
  for (const JsonField& check : report.root().at("checks").elements()) {
    if (check.at("status").as_string() != "passed") skipped += check.at("name").as_string() + " ";
  }
  CHECK(report.root().at("failed").as_uint32() == 0);
  return skipped;
}

Outcome run_on(const std::string& device, const std::vector<std::string>& more = {},
               const std::string& prompt = "5,6,7") {
  std::vector<std::string> arguments{source_path("testdata/small-llm"),
                                     "--device",
                                     device,
                                     "--tokens",
                                     prompt,
                                     "--max-new-tokens",
                                     "6",
                                     "--json"};
  arguments.insert(arguments.end(), more.begin(), more.end());
  return run("calrt-run", arguments);
}

std::vector<Token> tokens_of(const Outcome& outcome) {
  const JsonDocument document = json_of(outcome);
  std::vector<Token> tokens;
  for (const JsonField& token : document.root().at("tokens").elements()) {
    tokens.push_back(token.as_uint32());
  }
  return tokens;
}

std::string plugin_uri() {
  return "plugin:path=" + build_path("test-bin/libformula-plugin.so").string();
}

std::string dort_uri(const Scratch& scratch) {
  return "dort:program=" + build_path("test-bin/dort-stand-in").string() +
         ",lock=" + (scratch / "board.lock").string();
}

}  // namespace

TEST_CASE("list shows every back end, and the cards of a sysfs") {
  const Scratch sysfs;
  sysfs.write("bus/pci/devices/0000:01:00.0/vendor", "0x20f5\n");
  sysfs.write("bus/pci/devices/0000:01:00.0/device", "0xc001\n");
  const JsonDocument list =
      json_of(run("calrt-device", {"list", "--json", "--sysfs", sysfs.path()}));
  std::string names;
  for (const JsonField& backend : list.root().at("backends").elements()) {
    names += backend.at("name").as_string() + " ";
    CHECK(!backend.at("summary").as_string().empty());
    CHECK((backend.at("available").as_bool() || !backend.at("detail").as_string().empty()));
  }
  CHECK(names == "fake reference usb socket dort plugin replay ");
  CHECK(list.root().at("cards").elements().at(0).at("address").as_string() == "0000:01:00.0");
  CHECK_CONTAINS(run("calrt-device", {"list", "--sysfs", sysfs.path()}).out,
                 "0000:01:00.0  no driver\n");
  CHECK(run("calrt-device", {"list", "--sysfs", sysfs / "missing"}).status == 1);
}

TEST_CASE("check passes the reference device on a package that calrt-pack made") {
  const Scratch scratch;
  for (const std::string logits : {"tiled", "flat"}) {
    REQUIRE(run("calrt-pack", {source_path("testdata/reference/qwen3"), scratch / logits, "--chips",
                               "2", "--prefill-chunk", "20", "--logits", logits})
                .status == 0);
    CHECK(skipped_by({"reference", "--package", scratch / logits, "--tolerance", "0.001"}) ==
          (logits == "flat" ? "plain-graph row-per-token kept-weights "
                            : "plain-graph kept-weights "));
  }
  const Outcome synthetic = run("calrt-device", {"check", "reference"});
  CHECK(synthetic.status == 3);
  CHECK_CONTAINS(synthetic.out, "FAILED   deploy");
  CHECK_CONTAINS(synthetic.err, "--package DIR");
}

TEST_CASE("check takes a package that is no language model, and records for replay") {
  const Scratch scratch;
  const std::string file = scratch / "check.rec";
  CHECK(skipped_by({"fake", "--record", file}) == "kept-weights ");
  CHECK(skipped_by({"replay:path=" + file}) == "kept-weights ");
  const std::string package = std::filesystem::relative(source_path("testdata/two-inputs"));
  CHECK(skipped_by({"fake", package}).starts_with("chiplets copy-across logits "));
  CHECK(skipped_by({dort_uri(scratch), package}).starts_with("chiplets copy-across plain-graph "));
}

TEST_CASE("check says which of its passes never reached the board") {
  const Scratch scratch;
  const auto passes_on = [](const std::string& device, bool are_of_host) {
    const JsonDocument report = json_of(
        run("calrt-device", {"check", device, source_path("testdata/small-llm"), "--json"}));
    std::string names;
    for (const JsonField& check : report.root().at("checks").elements()) {
      const bool says_so = check.at("detail").as_string().ends_with("nothing of the board)");
      if (check.at("status").as_string() == "passed" && says_so == are_of_host) {
        names += check.at("name").as_string() + " ";
      }
    }
    return names;
  };
  CHECK(passes_on(dort_uri(scratch), false) == "logits row-per-token ");
  CHECK(passes_on(dort_uri(scratch), true).starts_with("deploy memory "));
  CHECK(passes_on("fake", true) == "");
}

TEST_CASE("check records over nothing that it uses, and says which options it ignores") {
  const Scratch scratch;
  std::filesystem::copy(source_path("testdata/two-inputs"), scratch / "p",
                        std::filesystem::copy_options::recursive);
  const std::string recording = scratch.write("r", "kept");
  for (const auto& [device, file] : {std::pair<std::string, std::string>{"fake", "-"},
                                     {"fake", scratch / "p/param_blk0.bin"},
                                     {"replay:path=" + recording, recording}}) {
    const Outcome outcome = run("calrt-device", {"check", device, scratch / "p", "--record", file});
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, "give each its own file");
  }
  CHECK_CONTAINS(run("calrt-device", {"check", "fake", "--vocab", "5"}).err, "--vocab is ignored");
}

TEST_CASE("check sends no synthetic image to real hardware") {
  const Scratch scratch;
  const Outcome outcome = run("calrt-device", {"check", dort_uri(scratch)});
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  CHECK_CONTAINS(outcome.err, "real hardware");
  CHECK_CONTAINS(outcome.err, "--package DIR");
}

TEST_CASE("check's exit status tells a failed check from a wrong command line") {
  const JsonDocument report =
      json_of(run("calrt-device", {"check", "fake:fault=error@1", "--json"}), 3);
  CHECK(report.root().at("failed").as_uint32() == 1);
  const std::pair<std::vector<std::string>, int> cases[] = {
      {{}, 2},
      {{"check"}, 2},
      {{"check", "nothing"}, 2},
      {{"check", "fake", "--tolerance", "1"}, 2},
      {{"check", "fake", "a", "--package", "b"}, 2},
      {{"check", "fake", "--package", source_path("testdata/missing")}, 1},
      {{"check", "plugin:path=" + source_path("README.md").string()}, 3},
  };
  for (auto [arguments, status] : cases) {
    arguments.emplace_back("--json");
    const JsonDocument failure = json_of(run("calrt-device", arguments), status);
    CHECK(!failure.root().at("error").at("message").as_string().empty());
  }
}

TEST_CASE("calrt-run gives the formula's tokens over a plugin and dort, and replays each") {
  const Scratch scratch;
  const std::string file = scratch / "run.rec";
  const std::vector<Token> expected = formula_tokens({5, 6, 7}, 6, 1000);
  for (const std::string& device :
       {std::string("fake:fault=unplug@3"), dort_uri(scratch), plugin_uri()}) {
    CAPTURE(device);
    CHECK(tokens_of(run_on(device, {"--record", file})) == expected);
    CHECK(tokens_of(run_on("replay:path=" + file)) == expected);
  }
  CHECK(tokens_of(run_on("replay:path=" + file, {"--parameter-mode", "mmap"})) == expected);
  const Outcome other = run_on("replay:path=" + file, {}, "5,6,8");
  CHECK(other.status == 3);
  CHECK_CONTAINS(other.out, "words 5 6 7', actual 'write");
}

TEST_CASE("a run that fails is recorded, and one that is killed is not") {
  const Scratch scratch;
  const std::string file = scratch / "run.rec";
  const Outcome failed = run_on("fake:fault=error@2", {"--record", file, "--retries", "0"});
  CHECK(failed.status == 3);
  CHECK(run_on("replay:path=" + file, {"--retries", "0"}).out == failed.out);

  Process hung("calrt-run", {source_path("testdata/small-llm"), "--device", "fake:fault=hang@1",
                             "--tokens", "1", "--record", scratch / "killed.rec", "--verbose"});
  hung.wait_for_output("deployed");
  hung.signal(SIGKILL);
  CHECK(hung.wait().status == 128 + SIGKILL);
  for (const auto& left : std::filesystem::directory_iterator(scratch.path())) {
    if (left.path() == file) continue;
    CHECK(left.path().extension() == ".partial");
    CHECK(run_on("replay:path=" + left.path().string()).status == 1);
  }
}

}  // namespace calrt::test
