// The commands on a device that people share.
#include <algorithm>
#include <csignal>
#include <thread>

#include <nlohmann/json.hpp>

#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/placeholders.h"
#include "harness/process.h"
#include "harness/variable.h"
#include "json/json.h"

namespace calrt::test {
namespace {

struct Site {
  std::string board() const {
    return "dort:program=" + build_path("test-bin/dort-stand-in").string() +
           ",lock_dir=" + scratch.path().string();
  }
  std::ptrdiff_t runs() const {
    return std::ranges::count(read_file(model / "stand-in.log"), '\n');
  }
  void await(const char* file) const {
    for (int tries = 0; !std::filesystem::exists(model / file); ++tries) {
      REQUIRE(tries < 6000);
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
  static Json status(const std::string& uri, int expected = 0) {
    const Outcome outcome = run("calrt-device", {"status", uri, "--json"});
    REQUIRE_MESSAGE(outcome.status == expected, outcome.err);
    return Json::parse(outcome.out);
  }

  Scratch scratch;
  std::filesystem::path model = scratch / "model";
};

}  // namespace

TEST_CASE_FIXTURE(Site, "the real tiny gives 24 greedy tokens in one call of dort") {
  const auto tiny = real_package("tiny");
  if (!tiny) return;
  add_placeholder_payloads(load_calbin(scratch.copy(*tiny, "model")));
  const ScopedVariable vocabulary("DORT_STAND_IN_VOCABULARY", "512");
  const auto generate = [&](const char* mode, const char* prompt, const char* temperature = "0") {
    scratch.write("model/stand-in.txt", mode);
    return run("calrt-run", {model, "--device", board(), "--vocab", "512", "--tokens", prompt,
                             "--temperature", temperature, "--max-new-tokens", "24", "--json"});
  };
  CHECK(Json::parse(generate("none", "7").out)["tokens"] == Json(formula_tokens({7}, 24, 512)));
  CHECK(runs() == 1);

  CHECK_CONTAINS(generate("none", "7,8").err, "prompt of one");
  CHECK_CONTAINS(generate("none", "7", "0.8").err, "temperature 0");
  CHECK(runs() == 1);

  const Outcome tied = generate("tie 10", "7");
  CHECK(Json::parse(tied.out)["tokens"] == Json(formula_tokens({7}, 10, 512)));
  CHECK_CONTAINS(tied.err, "have a tie");

  const Outcome summary = run("calrt-run", {model, "--device", board(), "--vocab", "512",
                                            "--tokens", "7", "--max-new-tokens", "2"});
  CHECK_CONTAINS(summary.err, "these rates are not the board's");
}

TEST_CASE_FIXTURE(Site, "dort outlives an interrupted or killed calrt-run, with the lock") {
  int signal = SIGINT;
  SUBCASE("Ctrl-C") {}
  SUBCASE("kill") { signal = SIGKILL; }
  const ScopedVariable temporary("TMPDIR", scratch.path());
  scratch.copy(source_path("testdata/small-llm"), "model");
  scratch.write("model/stand-in.txt", "held");
  Process host("calrt-run", {model, "--device", board(), "--tokens", "5", "--max-new-tokens", "2"});
  await("stand-in.pids");
  host.signal(signal);
  const Outcome outcome = host.wait();
  CHECK(outcome.status == 128 + signal);
  if (signal == SIGINT) CHECK_CONTAINS(outcome.err, "keeps the board's lock");

  Json report = status(board());
  CHECK(report["state"] == "busy");
  CHECK(report["locks"].size() == 2);
  for (Json& lock : report["locks"]) {
    CHECK(lock["holders"][0]["pid"].dump() == read_file(model / "stand-in.pids"));
  }
  scratch.write("model/stand-in.go", "");
  await("stand-in.done");
  CHECK(runs() == 1);
}

TEST_CASE_FIXTURE(Site, "status shows a board's health, and fails if it is down") {
  Json report = status(board());
  CHECK(report["state"] == "free");
  CHECK(report["board"]["chiplets"] == 2);
  CHECK(report["board"]["processes"].empty());
  CHECK_CONTAINS(run("calrt-device", {"status", board()}).out, "Firmware   accepted\n");
  const ScopedVariable table("DORT_STAND_IN_TABLE", scratch.write("table", "[0] OS up RT DOWN"));
  report = status(board(), 3);
  CHECK(report["state"] == "down");
  CHECK_CONTAINS(report["detail"].get<std::string>(), "reprobe");
  CHECK(status("fake", 2)["error"]["code"] == "usage");
}

TEST_CASE_FIXTURE(Site, "CALRT_DEVICE is the default device, and status shows its holder") {
  const std::string package = source_path("testdata/small-llm");
  const std::string uri = "socket:path=" + (scratch / "npu.sock").string();
  const ScopedVariable served("CALRT_DEVICE", "fake:job_ms=500");
  CHECK(status(uri, 3)["error"]["code"] == "device_unavailable");
  const Process server("calrt-device", {"serve", "--socket", scratch / "npu.sock"});
  server.wait_for_output("serving fake");

  const ScopedVariable chosen("CALRT_DEVICE", uri);
  const Process holder("calrt-run", {package, "--tokens", "5"});
  holder.wait_for_output(std::to_string(formula_best({5}, 1000)));
  Json report = status(uri);
  CHECK(report["holder"]["name"] == "calrt-run");
  CHECK(report["holder"]["package"] == package);
  CHECK(report["holder"]["jobs"] > 0);
  CHECK(report["queue"].empty());
  CHECK_CONTAINS(run("calrt-device", {"status"}).out, "(calrt-run, uid ");
  CHECK(run("calrt-run", {package, "--tokens", "5", "--max-new-tokens", "1", "--device", "fake"})
            .status == 0);

  const ScopedVariable wrong("CALRT_DEVICE", "flake");
  CHECK_CONTAINS(run("calrt-run", {package, "--tokens", "5"}).err,
                 "CALRT_DEVICE: there is no device");
}

}  // namespace calrt::test
