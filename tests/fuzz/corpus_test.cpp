#include <cstdlib>

#include <doctest/doctest.h>

#include "calls/wire.h"
#include "calrt/device/fake.h"
#include "calrt/device/recording.h"
#include "device/link/memory_stream.h"
#include "files/input_file.h"
#include "files/output_file.h"
#include "fuzz/device_script.h"
#include "fuzz/targets.h"
#include "harness/paths.h"
#include "link/client.h"
#include "link/session.h"

namespace calrt::test {
namespace {

std::filesystem::path corpus_of(std::string_view target) {
  return source_path("tests/fuzz/corpus") / target;
}

struct LinkExchange {
  std::vector<std::byte> calls;
  std::vector<std::byte> answers;
};

/// Each round, the client gets one answer further, until it has them all.
LinkExchange exchange_of(DeviceScript script) {
  LinkExchange exchange;
  for (bool complete = false; !complete;) {
    exchange.calls.clear();
    const auto connect = [&] {
      if (!exchange.calls.empty()) throw Error(ErrorCode::DeviceUnavailable, "once is enough");
      return std::make_unique<MemoryStream>(exchange.answers, &exchange.calls);
    };
    succeeds([&] { run_device_script(*open_link(connect, {.reconnect = Patience(0)}), script); });
    std::vector<std::byte> answers;
    FakeDevice device;
    MemoryStream stream(exchange.calls, &answers);
    serve_session(device, stream);
    complete = std::exchange(exchange.answers, answers) == answers;
  }
  return exchange;
}

// The seeds of older versions of the link stay as those versions made them.
void remake_device_seeds() {
  const std::string version = "-version-" + std::to_string(kLinkVersion);
  for (const auto& [name, script] : {std::pair{"seed-flat", DeviceScript::Flat},
                                     {"seed-tiled", DeviceScript::Tiled},
                                     {"seed-sampling", DeviceScript::Sampling},
                                     {"seed-other-graph", DeviceScript::OtherGraph}}) {
    write_file(corpus_of("link-server") / (name + version), exchange_of(script).calls);
  }
  write_file(corpus_of("link-client") / ("seed-tiled" + version),
             exchange_of(DeviceScript::Tiled).answers);
  RecordingDevice recorder(std::make_shared<FakeDevice>(), corpus_of("recordings") / "seed-tiled");
  run_device_script(recorder, DeviceScript::Tiled);
  recorder.finish();
}

}  // namespace

TEST_CASE("no input of a corpus is a finding, and every seed is accepted") {
  if (std::getenv("CALRT_REMAKE_TESTDATA") != nullptr) remake_device_seeds();
  for (const FuzzTarget& target : fuzz_targets()) {
    int seeds = 0;
    for (const auto& entry : std::filesystem::directory_iterator(corpus_of(target.name))) {
      INFO(entry.path().string());
      const std::vector<std::byte> bytes = InputFile(entry.path()).read_all(1U << 20);
      const auto run = [&] {
        target.run({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
      };
      // A seed that is refused would leave the fuzzer at the parser's door.
      if (entry.path().filename().string().starts_with("seed-")) {
        ++seeds;
        CHECK_NOTHROW(run());
      } else {
        CHECK_NOTHROW(succeeds(run));
      }
    }
    CHECK_MESSAGE(seeds > 0, std::string(target.name));
  }
}

}  // namespace calrt::test
