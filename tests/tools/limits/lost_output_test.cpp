#include <csignal>
#include <random>
#include <thread>

#include <fmt/format.h>

#include "workspace.h"

namespace calrt::test {
namespace {

constexpr std::string_view kRunLong = "calrt-run llm --device fake --tokens 1 --max-new-tokens 99";

TEST_CASE("every command fails, and says so, when nothing takes its output") {
  const Workspace folder;
  for (const char* command :
       {"calrt-inspect llm", "calrt-inspect llm --json", "calrt-inspect llm --diff graph",
        "calrt-run llm --device fake --prompt hi", "calrt-run llm --device fake --tokens 1 --json",
        "calrt-pack model out --force", "calrt-device list", "calrt-device check fake"}) {
    // Descriptor 4 is a pipe whose reader has gone.
    for (const char* redirection : {">&-", ">/dev/full", ">&4"}) {
      INFO(std::string(command), " ", std::string(redirection));
      const Outcome outcome = folder.run(fmt::format("{} {}", command, redirection),
                                         "rm -f pipe && mkfifo pipe && exec 3<>pipe 4>pipe 3>&-");
      CHECK(outcome.status == 1);
      CHECK_CONTAINS(outcome.err, "cannot write to stdout");
    }
  }
}

TEST_CASE("a result that does not fit the disk leaves the old one, and nothing else") {
  const Workspace folder;
  folder.write("result", "old");
  folder.write("dump/other", "");
  const std::string before = folder.names();
  for (const char* option : {"--record result", "--trace result", "--dump-out dump"}) {
    INFO(std::string(option));
    const Outcome outcome = folder.run(fmt::format("{} {}", kRunLong, option),
                                       "ulimit -f 2 && export GCOV_PREFIX=/dev/null");
    CHECK(outcome.status == 1);
    CHECK_CONTAINS(outcome.err, "cannot write: File too large");
    CHECK(read_file(folder / "result") == "old");
    CHECK(folder.names() == before);
    CHECK(folder.run("ls -A dump").out == "other\n");
  }
}

TEST_CASE("a kill during a job leaves the old recording, trace and output") {
  const Workspace folder;
  for (const char* name : {"recording", "trace", "output"}) folder.write(name, "old");
  Process hung = folder.start(
      "calrt-run graph --device fake:fault=hang@1 --input left=input.bin --input right=input.bin "
      "--record recording --trace trace --output sum=output --verbose");
  hung.wait_for_output("deployed");
  hung.signal(SIGKILL);
  CHECK(hung.wait().status == 128 + SIGKILL);
  for (const char* name : {"recording", "trace", "output"})
    CHECK(read_file(folder / name) == "old");
  CHECK(folder.run("ls").out == "graph\ninput.bin\nllm\nmodel\noutput\nrecording\ntrace\n");
}

TEST_CASE("a kill at any moment of packing leaves the old package or the new one") {
  const Workspace folder;
  const auto began = std::chrono::steady_clock::now();
  REQUIRE(folder.run("calrt-pack model new --chips 2").status == 0);
  const auto whole_run = std::chrono::steady_clock::now() - began;
  REQUIRE(folder.run("calrt-pack model old").status == 0);
  std::mt19937 random(1);
  for (int round = 0; round < 20; ++round) {
    REQUIRE(folder.run("cp -r old out", "rm -rf out").status == 0);
    Process packer = folder.start("calrt-pack model out --chips 2 --force");
    std::this_thread::sleep_for(whole_run * std::uniform_real_distribution(0.0, 1.0)(random));
    packer.signal(SIGKILL);
    packer.wait();
    CHECK((folder.run("diff -r out old").status == 0 || folder.run("diff -r out new").status == 0));
  }
  CHECK(folder.run("calrt-pack model out --force").status == 0);
  CHECK(folder.names() == "graph\ninput.bin\nllm\nmodel\nnew\nold\nout\n");
}

}  // namespace
}  // namespace calrt::test
