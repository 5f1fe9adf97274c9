// calrt-device serve and calrt-run, as their users run them.
#include <csignal>
#include <fstream>
#include <future>

#include "calrt/device/fake.h"
#include "device/link/any_transport.h"
#include "device/link/giving_up.h"
#include "device/link/samples.h"
#include "device/link/served.h"
#include "harness/paths.h"
#include "link/bounds.h"

namespace calrt::test {
namespace {

struct ServeProgram : SocketPlace {
  void start(const std::string& device = "fake") {
    server.emplace("calrt-device",
                   std::vector<std::string>{"serve", "--device", device, "--socket", path, "-v"});
    server->wait_for_output("serving fake at ");
  }

  std::optional<Process> server;
  std::filesystem::path package = scratch / "package";
  Calbin calbin = build_language_package(package);
};

// A fake device with the usual tokens, which holds a run in its third job until the test lets go.
class HeldRun {
 public:
  explicit HeldRun(const std::filesystem::path& socket)
      : served_(std::make_shared<FakeDevice>(FakeOptions{
                    .logits = [this](auto history, auto logits) { fill(history, logits); }}),
                socket) {}

  void await() { REQUIRE(reached_.get_future().wait_for(kAmpleTime) == std::future_status::ready); }
  void let_go() { released_.set_value(); }

 private:
  void fill(std::span<const Token> history, std::span<float> logits) {
    if (history.size() == 5 && std::exchange(holds_, false)) {
      reached_.set_value();
      released_.get_future().wait_for(kAmpleTime);
    }
    const auto vocabulary = static_cast<std::uint32_t>(logits.size());
    logits[formula_best({history.begin(), history.end()}, vocabulary)] = 8;
  }

  std::promise<void> reached_;
  std::promise<void> released_;
  bool holds_ = true;
  Served served_;
};

TEST_CASE_FIXTURE(ServeProgram, "a second run deploys nothing, until the package changes") {
  start();
  check_deploys_once(uri());
  CHECK(FormulaRun(package, uri()).finish() > 0);
  CHECK(FormulaRun(package, uri()).finish() == 0);
  // The same size and the same inode.
  std::fstream(calbin.path_of(calbin.weights.at(0)), std::ios::in | std::ios::out) << "other";
  CHECK(FormulaRun(package, uri()).finish() > 0);
}

TEST_CASE_FIXTURE(ServeProgram, "a signal ends the server cleanly, with a client or without") {
  for (const int number : {SIGINT, SIGTERM}) {
    start();
    const auto client = number == SIGINT ? open_device(uri()) : nullptr;
    server->signal(number);
    CHECK(server->wait().status == 0);
    CHECK_FALSE(std::filesystem::exists(path));
  }
}

TEST_CASE_FIXTURE(ServeProgram, "a run goes on when its server is killed and restarted") {
  const SocketPlace inner;
  HeldRun held(inner.path);
  start(inner.uri());
  const auto run_and_kill = [&](const std::string& retries) {
    auto run = std::make_unique<FormulaRun>(package, uri(), retries);
    held.await();
    server->signal(SIGKILL);
    server->wait();
    held.let_go();
    start();
    return run;
  };
  SUBCASE("with the same tokens") {
    const auto run = run_and_kill("3");
    run->finish();
    CHECK_CONTAINS(run->process().err(), "warning");
  }
  SUBCASE("or fails clearly, if it may not retry") {
    const Outcome outcome = run_and_kill("0")->process().wait();
    CHECK(outcome.status == 3);
    CHECK_CONTAINS(outcome.out, "device_lost");
  }
}

TEST_CASE_FIXTURE(ServeProgram, "a killed client frees the device") {
  HeldRun held(path);
  FormulaRun doomed(package, uri());
  held.await();
  const Outcome second = FormulaRun(package, uri()).process().wait();
  CHECK(second.status == 3);
  CHECK_CONTAINS(second.out, "device_busy");
  doomed.process().signal(SIGKILL);
  CHECK(doomed.process().wait().status == 128 + SIGKILL);
  held.let_go();
  CHECK(FormulaRun(package, uri()).finish() == 0);
}

TEST_CASE_FIXTURE(ServeProgram, "a client that dies waiting for a hung job frees the device") {
  const auto fake = std::make_shared<FakeDevice>(
      FakeOptions{.faults = {{FakeFault::Kind::Hang, 1}}, .log_size = 1});
  const Served served(fake, path);
  Process doomed("calrt-run", {package, "--device", uri(), "--tokens", "1", "--timeout", "600"});
  const auto is_waiting = [&] {
    const std::vector<FakeCall> calls = fake->calls();
    return !calls.empty() && calls[0].kind == FakeCall::Kind::Wait;
  };
  for (const LinkDeadline deadline(kAmpleTime); !is_waiting();) {
    REQUIRE_FALSE(deadline.passed());
    std::this_thread::sleep_for(kRetryInterval);
  }
  doomed.signal(SIGKILL);
  doomed.wait();
  CHECK(FormulaRun(package, uri("wait=30")).finish() > 0);
}

TEST_CASE_FIXTURE(SocketPlace, "serve takes a socket's permissions, and reports in JSON") {
  Process server("calrt-device",
                 {"serve", "--device", "fake", "--socket", path, "--socket-mode", "660", "--json"});
  server.wait_for_output("}");
  const auto document = JsonDocument::parse(server.out(), "calrt-device");
  CHECK(document.root().at("socket").as_string() == path.string());
  CHECK(std::filesystem::status(path).permissions() == std::filesystem::perms(0660));
}

TEST_CASE_FIXTURE(SocketPlace, "serve says what is wrong with its command line") {
  const std::vector<std::tuple<std::vector<std::string>, int, std::string>> cases{
      {{}, 2, "either --socket PATH or --usb-gadget DIR"},
      {{"--socket", path, "--usb-gadget", scratch.path()}, 2, "either"},
      {{"--socket", path, "--socket-mode", "668"}, 2, "octal"},
      {{"--usb-gadget", scratch.path(), "--socket-mode", "600"}, 2, "needs --socket"},
      {{"--usb-gadget", scratch.path()}, 1, "no FunctionFS mount"}};
  scratch.write("ep0", "mine");
  for (const auto& [options, status, message] : cases) {
    std::vector<std::string> arguments{"serve", "--device", "fake"};
    arguments.insert(arguments.end(), options.begin(), options.end());
    const Outcome outcome = run("calrt-device", arguments);
    CHECK(outcome.status == status);
    CHECK_CONTAINS(outcome.err, message);
  }
  CHECK(read_file(scratch / "ep0") == "mine");
}

TEST_CASE_FIXTURE(ServeProgram, "every call to a frozen server can be given up") {
  start();
  const auto client = open_device(uri("timeout=3600,wait=3600"));
  client->attach(sample_package());
  server->signal(SIGSTOP);
  // The signal takes a moment, in which the server may still answer.
  Bytes word(4);
  check_gives_up([&] {
    while (true) client->read({}, word);
  });
  check_gives_up([&] { client->reset(); });
  check_gives_up([&] { open_device(uri("timeout=3600")); });

  server->signal(SIGCONT);
  client->reset();
  client->attach(sample_package());
  server->signal(SIGSTOP);
  const Bytes bytes(1 << 19);
  check_gives_up([&] {
    while (true) client->write({0, 4096}, bytes);
  });

  server.reset();
  check_gives_up([&] { client->reset(); });
}

TEST_CASE("runs that the first release recorded still play, with their faults") {
  for (const char* name : {"small-llm-version-1.rec", "small-llm-faults-version-1.rec"}) {
    const std::string file = source_path("testdata/recordings") / name;
    FormulaRun(source_path("testdata/small-llm"), "replay:path=" + file).finish();
  }
}

}  // namespace
}  // namespace calrt::test
