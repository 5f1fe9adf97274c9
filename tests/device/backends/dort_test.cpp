// Every test runs the stand-in, and locks a file of its own.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "backends/dort/board_lock.h"
#include "backends/dort/child_process.h"
#include "dort_board.h"
#include "harness/formula.h"
#include "support/wait_watch.h"

namespace calrt::test {

TEST_CASE("dort passes the suite") {
  const Board board;
  const auto device = board.open();
  CHECK(device->capabilities().hardware);
  CHECK(expect_conformance(*device, write_conformance_package(board.package)) ==
        "chunking decode kv-rows batch reset-row rewind kept-weights ");
}

TEST_CASE("dort gets the whole history as one prefill, and no weights") {
  const Board board;
  const Calbin package = build_language_package(board.package, {.prefill_chunk = 6});
  const Submodel& prefill = *package.find_submodel("prefill");
  board.behave("none");
  Executor executor(package, board.open(",index=1"));
  const std::vector<Token> tokens = formula_tokens({7, 8, 9}, 3, 1000);
  CHECK(greedy_tokens(executor, {7, 8, 9}, 3) == tokens);
  CHECK(executor.context_length() == 6);
  CHECK(executor.runtime().stats().bytes_deployed == 0);

  const std::vector<std::string> run = board.last_run();
  const std::string& folder = run.at(run.size() - 3);
  CHECK(join(run, " ") == "calbin run -i 1 -f " + package.root.string() +
                              " -m prefill --tokens 7,8,9," + std::to_string(tokens[0]) + "," +
                              std::to_string(tokens[1]) + " -s 1 --in-tokens " +
                              prefill.inputs[0].name + " --in-positions " + prefill.inputs[1].name +
                              " --out-logits " + prefill.outputs[0].name + " --dump-out " + folder +
                              " --board-lock external");
  CHECK(!std::filesystem::exists(folder));
}

TEST_CASE("on dort a decode-only package gets one token") {
  const Board board;
  Executor executor(build_language_package(board.package, {.graphs = LanguageGraphs::DecodeOnly}),
                    board.open());
  CHECK(greedy_tokens(executor, {7}, 1) == formula_tokens({7}, 1, 1000));
  CHECK_ERROR(greedy_tokens(executor, {8}, 1), ContextFull);
}

TEST_CASE("dort runs a graph of one input and one output") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open());
  std::vector<std::byte> output(3);
  runtime.submit("add", {{"x", kThreeBytes}}).read("y", 0, output);
  CHECK(output == std::vector{std::byte{2}, std::byte{21}, std::byte{0}});
}

TEST_CASE("what dort's command line cannot say is refused") {
  const Board board;
  const auto run = [&](const GraphSpec& graph, std::uint32_t csr = 0) {
    Runtime runtime(board.plain_package(graph), board.open());
    std::vector<Input> inputs;
    for (const TensorSpec& input : graph.inputs) inputs.emplace_back(input.name, kThreeBytes);
    std::vector<CsrValue> csrs;
    for (const Csr& declared : runtime.package().submodels[0].csrs) {
      csrs.push_back({declared.offset, csr});
    }
    runtime.submit(graph.name, inputs, csrs).wait();
  };
  const TensorSpec x = kAddOne.inputs[0];
  const TensorSpec y = kAddOne.outputs[0];
  CHECK_ERROR(run({"--help", {x}, {y}}), Unsupported, "--help", "rename");
  CHECK_ERROR(run({"g", {x}, {{"-f", {3}}}}), Unsupported, "-f", "rename");
  CHECK_ERROR(run({"g", {x, {"z", {3}, DataType::U8}}, {y}}), Unsupported, "2 inputs");
  CHECK_ERROR(run({"g", {x}, {y}, {"mode"}}, 1), Unsupported, "registers");
  CHECK_NOTHROW(run({"g", {x}, {y}, {"mode"}}));

  const auto language = [&](const LanguagePackageSpec& spec) {
    return Executor(build_language_package(board.scratch / "language", spec), board.open());
  };
  const std::vector<std::uint32_t> words{4, 5};
  CHECK_ERROR(language({}).forward({.tokens = words, .positions = words}), Unsupported,
              "positions");
  CHECK_ERROR(language({.samples_on_device = true}), Unsupported, "samples on the device");
  CHECK_ERROR(language({.context_length = 40000, .prefill_chunk = 40000})
                  .forward(0, std::vector<Token>(40000, 999)),
              LimitExceeded, "command line");
}

TEST_CASE(
    "with kill and retry, a failure of dort is an error with its stderr, and the next job works") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open(",kill=on,retry=on"));
  const auto run = [&](const char* mode) {
    board.behave(mode);
    runtime.submit("add", {{"x", kThreeBytes}}).wait();
  };
  CHECK_ERROR(run("fail"), DeviceFailed, "status 2", "[31mthe board is on fire", "\\x1");
  CHECK_ERROR(run("flood"), DeviceFailed, "xxxerror: ", "on fire");
  CHECK_ERROR(run("crash"), DeviceFailed, "signal 9");
  CHECK_ERROR(run("short"), DeviceFailed, "exactly the 3 bytes");
  CHECK_ERROR(run("silent"), DeviceFailed, "exactly the 3 bytes");
  CHECK_NOTHROW(run("linger"));
  CHECK(board.processes_end());
}

TEST_CASE(
    "with kill and retry, the deadline ends dort and its children, although they ignore SIGTERM") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open(",kill=on,retry=on"));
  board.behave("hang");
  // On a busy machine the stand-in may not have started by a short deadline.
  for (std::chrono::milliseconds timeout(200);
       !std::filesystem::exists(board.package / "stand-in.pids"); timeout *= 4) {
    REQUIRE(timeout < std::chrono::minutes(1));
    CHECK_ERROR(runtime.submit("add", {{"x", kThreeBytes}}).wait(timeout), DeviceTimeout,
                "did not finish in time");
    runtime.recover();
  }
  CHECK(board.processes_end());
  board.behave("none");
  CHECK_NOTHROW(runtime.submit("add", {{"x", kThreeBytes}}).wait());
}

TEST_CASE("with kill, a wait that is given up ends dort before its deadline") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open(",kill=on"));
  board.behave("hang");
  const WaitWatch watch([&] { return std::filesystem::exists(board.package / "stand-in.pids"); });
  CHECK_ERROR(runtime.submit("add", {{"x", kThreeBytes}}).wait(std::chrono::hours(1)),
              DeviceTimeout, "was ended");
  CHECK(board.processes_end());
}

TEST_CASE("with kill, dort ends when the process that runs it is killed") {
  const Board board;
  const Calbin package = board.plain_package(kAddOne);
  board.behave("slow");
  const pid_t host = ::fork();
  REQUIRE(host >= 0);
  if (host == 0) {
    ::setenv("TMPDIR", board.scratch.path().c_str(), 1);
    try {
      Runtime(package, board.open(",kill=on")).submit("add", {{"x", kThreeBytes}}).wait();
    } catch (const Error&) {
      // The parent sees that the stand-in never ran.
    }
    ::_exit(1);
  }
  for (int tries = 0; tries < 6000 && !std::filesystem::exists(board.package / "stand-in.pids");
       ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  ::kill(host, SIGKILL);
  ::waitpid(host, nullptr, 0);
  CHECK(board.processes_end());
  CHECK_NOTHROW(board.open());
}

TEST_CASE("a second user of the board is told that it is busy, or waits") {
  const Board board;
  auto first = std::make_unique<Runtime>(board.plain_package(kAddOne), board.open());
  CHECK_ERROR(board.open(), DeviceBusy, "busy", "board.lock", "lock_wait");
  CHECK_ERROR(board.open(",lock_wait=0.1"), DeviceBusy, "busy");
  CHECK_NOTHROW(first->submit("add", {{"x", kThreeBytes}}).wait());
  const std::jthread leaver([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    first.reset();
  });
  CHECK_NOTHROW(board.open(",lock_wait=60"));
}

TEST_CASE("the board lock falls back only where dort's own folder is missing") {
  const Scratch scratch;
  CHECK(default_board_lock(scratch / "board.lock", "other") == scratch / "board.lock");
  CHECK(default_board_lock(scratch / "locks/board.lock", "other") == "other");
  CHECK_ERROR(BoardLocks({scratch / "locks/board.lock"}, {}), DeviceUnavailable, "make its folder");
}

TEST_CASE("a missing board or program is reported when the device is opened") {
  const Board board;
  const auto open = [](const std::filesystem::path& program) {
    return open_device("dort:lock=external,program=" + uri_value(program));
  };
  CHECK_ERROR(board.open(",index=2"), DeviceUnavailable, "board 2", "no such board");
  const auto text = board.scratch.write("bin/dort", "exit 0\n");
  CHECK_ERROR(open(text), DeviceUnavailable, "there is no program");
  std::filesystem::permissions(text, std::filesystem::perms::owner_all);
  // A shell would have run it.
  CHECK_ERROR(open(text), DeviceUnavailable, "could not be started");

  const std::string folder = text.parent_path();
  CHECK(find_program("dort", board.package.string() + "::" + folder) == text);
  CHECK(!find_program("dort", std::filesystem::relative(folder).string()));
}

}  // namespace calrt::test
