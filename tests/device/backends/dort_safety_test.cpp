// The rules of a shared board: health, locks, and what follows a hang or a crash.
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "backends/dort/board_health.h"
#include "backends/dort/board_lock.h"
#include "calrt/device/forwarding.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "device/link/served.h"
#include "dort_board.h"
#include "harness/variable.h"
#include "runtime/fault_policy.h"
#include "support/wait_watch.h"

namespace calrt::test {
namespace {

std::string health_table(std::string_view states, std::string_view verdict = "放行") {
  return fmt::format(
      "| [1] PCI 0000:09:00.0 |\n| Dev : OS DOWN RT DOWN chips: 9 拒 |\n"
      "| [0] PCI 0000:07:00.0 |\n| Health: good (0) |\n| Dev : {} |\n| DRT : {} |\n"
      "| Processes: |\n| 0 77 1 1001 RT DOWN 拒 yes |\n",
      states, verdict);
}

void add_one(Runtime& runtime, std::optional<std::chrono::milliseconds> timeout = {}) {
  runtime.submit("add", {{"x", kThreeBytes}}).wait(timeout);
}

class TimeoutSpy final : public ForwardingDevice {
 public:
  using ForwardingDevice::ForwardingDevice;
  void wait(JobId job, std::chrono::milliseconds timeout) override {
    inner().wait(job, seen = timeout);
  }
  std::chrono::milliseconds seen{};
};

}  // namespace

TEST_CASE("the health tables of two real boards are read") {
  for (const std::string driver : {"0.9.3", "1.0.0"}) {
    const auto file = source_path("../shared/board/dort-device/driver-" + driver + ".txt");
    if (!std::filesystem::exists(file)) return report_skip("../shared/board is absent");
    const BoardHealth health = parse_board_health(read_file(file), 0);
    CHECK(fault_in(health) + doubt_about(health) == "");
    CHECK(health.driver == driver);
    CHECK(health.pci_address == "0000:07:00.0");
    CHECK(health.chiplets == 2);
    CHECK(to_string(health.processes) == (driver == "0.9.3" ? "process 181064 (dort, uid 1001)"
                                                            : "process 1653503 (dort, uid 1010)"));
  }
}

TEST_CASE("a board that is down, refused or too small gets no job; unknown text stops nothing") {
  const Board board;
  const Calbin package = build_package(board.package, {.graphs = {kAddOne}, .chips = 2});
  board.behave("none");
  const auto run_with = [&](const std::string& text, const char* status = "0") {
    const ScopedVariable table("DORT_STAND_IN_TABLE", board.scratch.write("table", text));
    const ScopedVariable exit_status("DORT_STAND_IN_STATUS", status);
    Runtime runtime(package, board.open());
    add_one(runtime);
  };
  for (const char* status : {"0", "1"}) {
    CHECK_ERROR(run_with(health_table("OS up RT DOWN chips: 2"), status), DeviceUnavailable,
                "RT DOWN", "reprobe");
    CHECK_ERROR(run_with(health_table("OS up RT up chips: 2", "本 dortcli：拒"), status),
                DeviceUnavailable, "firmware", "program=FILE");
  }
  CHECK_ERROR(run_with(health_table("OS up RT up chips: 1")), DeviceRefused, "2 chiplets", "has 1");
  CHECK(board.runs() == 0);
  for (const std::string& text :
       {health_table("OS up RT up chips: 2"), health_table("OS up RT warm chips: two", "?"),
        std::string("\xff")}) {
    CHECK_NOTHROW(run_with(text));
  }
  CHECK_CONTAINS(doubt_about(parse_board_health(health_table("OS up RT warm chips: 2"), 0)),
                 "whether it is up");
  CHECK(parse_board_health("| [0] PCI ../../x |", 0).pci_address.empty());
}

TEST_CASE("either of a site's locks keeps CALRT off the board, and its holder is named") {
  Board board;
  board.locks = ",lock_dir=" + uri_value(board.scratch.path());
  const auto general = board.scratch / "board.lock";
  const auto by_address = board.scratch / "board-0000:00:00.0.lock";
  const std::string holder = fmt::format("process {} (test-backends", ::getpid());
  for (const auto& [held, other] : {std::pair(general, by_address), {by_address, general}}) {
    const BoardLocks theirs({held}, {});
    CHECK_ERROR(board.open(), DeviceBusy, held.filename().string(), holder);
    CHECK_NOTHROW(BoardLocks({other}, {}));
    CHECK(report_on_device(board.uri()).state == DeviceReport::State::Busy);
  }
  CHECK(report_on_device(board.uri()).state == DeviceReport::State::Free);
  std::filesystem::remove(by_address);
  std::filesystem::create_symlink(general, by_address);
  const auto device = board.open();
  CHECK_ERROR(BoardLocks({general}, {}), DeviceBusy, holder);
  CHECK(!std::filesystem::exists(board.scratch / "board-0000:00:00.0-band.lock"));
}

TEST_CASE(
    "other users may write a lock file that CALRT makes, and one that is there is left alone") {
  const Scratch folder;
  const auto theirs = folder.write("theirs.lock", "");
  std::filesystem::permissions(theirs, std::filesystem::perms{0640});
  const mode_t mask = ::umask(077);
  CHECK_NOTHROW(BoardLocks({folder / "new.lock", theirs}, {}));
  ::umask(mask);
  CHECK(std::filesystem::status(folder / "new.lock").permissions() == std::filesystem::perms{0666});
  CHECK(std::filesystem::status(theirs).permissions() == std::filesystem::perms{0640});
}

TEST_CASE("a late job is reported and left alone, and keeps the lock and its files") {
  const Board board;
  const ScopedVariable temporary("TMPDIR", board.scratch.path());
  {
    Runtime runtime(board.plain_package(kAddOne), board.open());
    board.behave("held");
    CHECK_ERROR(add_one(runtime, std::chrono::milliseconds(1)), DeviceTimeout,
                "runs on as process");
    CHECK_ERROR(runtime.recover(), DeviceTimeout, "runs on as process", "kill=on,retry=on");
  }
  while (!board.has("stand-in.pids")) std::this_thread::sleep_for(std::chrono::milliseconds(5));
  CHECK_ERROR(board.open(), DeviceBusy, "process " + read_file(board.package / "stand-in.pids"));
  board.let_go();
  CHECK_NOTHROW(board.open(",lock_wait=60"));
  CHECK(board.has("stand-in.done"));
  CHECK(board.runs() == 1);
  REQUIRE(board.processes_end());
  board.open();
  CHECK(!std::filesystem::exists(std::filesystem::path(board.last_run().at(9)).parent_path()));
}

TEST_CASE("the wait for a lock can be given up") {
  const Board board;
  const auto holder = board.open();
  const WaitWatch watch([] { return true; });
  CHECK_ERROR(BoardLocks({board.scratch / "board.lock"}, std::chrono::hours(1)), DeviceTimeout,
              "given up while waiting", "board.lock");
}

TEST_CASE("a query of the board's health that is given up does not blame the driver") {
  const Board board;
  const auto silent = board.scratch.write("dort", "#!/bin/sh\nexec sleep 600\n");
  std::filesystem::permissions(silent, std::filesystem::perms::owner_all);
  const WaitWatch watch([] { return true; });
  CHECK_ERROR(open_device("dort:program=" + uri_value(silent) + board.locks), DeviceTimeout,
              "given up while waiting", "health");
}

TEST_CASE("a wait that is given up leaves dort running, and the next job goes after it") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open());
  board.behave("held");
  {
    const WaitWatch watch([&] { return board.has("stand-in.pids"); });
    CHECK_ERROR(add_one(runtime), DeviceTimeout, "no longer waited for");
  }
  runtime.recover();
  SUBCASE("when it has ended") {
    board.let_go();
    CHECK_NOTHROW(add_one(runtime));
    CHECK(board.runs() == 2);
  }
  SUBCASE("and never beside it") {
    CHECK_ERROR(add_one(runtime, std::chrono::milliseconds(50)), DeviceTimeout, "runs on");
    board.let_go();
    CHECK(board.processes_end());
    CHECK(board.runs() == 1);
  }
}

TEST_CASE("after a crash nobody submits again, and everybody hears of the crash") {
  for (const auto& [mode, words] : {std::pair("crash", "signal 9"),
                                    {"device-crash", "DeviceCrash"},
                                    {"traced-crash", "DeviceCrash"}}) {
    const char* first_error = words;
    const Board board;
    const Calbin package = build_language_package(board.package);
    board.behave(mode);
    const auto device = board.open();
    const GenerationRequest request{.prompt = {7}, .max_new_tokens = 2};
    {
      Executor executor(package, device);
      Generator generator(executor, {}, {.retries = 5});
      for (int round = 0; round < 3; ++round) {
        CHECK_ERROR(generator.generate(request), DeviceFailed, first_error);
      }
    }
    {
      Engine engine(package, {device});
      for (int round = 0; round < 3; ++round) {
        CHECK_ERROR(engine.submit(request).result(), DeviceFailed, first_error);
      }
    }
    const SocketPlace place;
    const Served served(device, place.path);
    Executor far(package, open_device(place.uri()));
    CHECK_ERROR(greedy_tokens(far, {7}, 1), DeviceFailed, first_error);
    CHECK(board.runs() == 1);
  }
}

TEST_CASE("another failure is not retried, and the next job waits for a good health table") {
  const Board board;
  Engine engine(build_language_package(board.package), {board.open()});
  const auto generate = [&] { engine.submit({.prompt = {7}, .max_new_tokens = 2}).result(); };
  board.behave("fail");
  for (int round = 0; round < 2; ++round) CHECK_ERROR(generate(), DeviceFailed, "on fire");
  board.behave("none");
  CHECK_NOTHROW(generate());
  CHECK(board.runs() == 3);

  const Board other;
  Runtime runtime(other.plain_package(kAddOne), other.open());
  other.behave("fail");
  CHECK_ERROR(run_with_retries(runtime, 5, [&] { add_one(runtime); }), DeviceFailed, "on fire");
  engine.stop();
  const ScopedVariable table("DORT_STAND_IN_TABLE",
                             other.scratch.write("table", health_table("OS up RT DOWN")));
  CHECK_ERROR(add_one(runtime), DeviceFailed, "RT DOWN");
  CHECK(other.runs() == 1);
}

TEST_CASE("retry=on tries a crashed job again") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open(",retry=on"));
  board.behave("crash");
  CHECK_ERROR(run_with_retries(runtime, 2, [&] { add_one(runtime); }), DeviceFailed, "signal 9");
  CHECK(board.runs() == 3);
  CHECK_ERROR(board.open(",retry=2"), Usage, "on or off");
}

TEST_CASE("dort's default deadline grows with the weights, and a given one does not") {
  using namespace std::chrono_literals;
  const Board board;
  const Calbin package =
      build_package(board.package, {.graphs = {kAddOne}, .chips = 2, .weight_bytes = 500'000});
  const auto spy = std::make_shared<TimeoutSpy>(board.open());
  const auto timeout_with = [&](const RuntimeOptions& options) {
    Runtime runtime(package, spy, options);
    add_one(runtime);
    return spy->seen;
  };
  CHECK(timeout_with({}) == 60s + 20ms);
  CHECK(timeout_with({.job_timeout = 70s}) == 70s);
  CHECK(timeout_with({.fixed_timeout = true}) == 60s);
}

TEST_CASE("dort's job time comes from one --deploy-only run, made when it is asked for") {
  const Board board;
  Runtime runtime(board.plain_package(kAddOne), board.open());
  board.behave("none");
  add_one(runtime);
  add_one(runtime);
  CHECK(board.runs() == 2);
  const JobTiming timing = runtime.job_timing().value();
  CHECK(timing.by_subtraction);
  CHECK(timing.deployments.count() > 0);
  CHECK(timing.jobs + timing.deployments <= runtime.stats().job_time);
  CHECK_CONTAINS(join(board.last_run(), " "), "-m add --deploy-only --board-lock external");
  CHECK(runtime.job_timing()->jobs == timing.jobs);
  CHECK(board.runs() == 3);
  CHECK(!Runtime(runtime.package(), open_device("fake")).job_timing());
}

}  // namespace calrt::test
