#include <array>
#include <cstdlib>
#include <set>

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
#include "link/channel.h"
#include "link/client.h"
#include "link/session.h"
#include "text/text.h"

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

template <typename Value>
std::vector<std::byte> frame_of(FrameType type, const Value& value, std::uint32_t version) {
  std::vector<std::byte> bytes;
  MemoryStream stream({}, &bytes);
  FrameChannel channel(stream, kLinkPatience);
  channel.set_version(version);
  channel.queue_value(type, value);
  channel.flush();
  return bytes;
}

void remake_lobby_seeds() {
  for (const auto& [name, errand] : {std::pair{"seed-use", Errand::Use},
                                     {"seed-queue", Errand::Queue},
                                     {"seed-ask", Errand::Ask}}) {
    const std::array hello{kFirstLinkVersion, kLinkVersion, static_cast<std::uint32_t>(errand)};
    write_file(corpus_of("link-lobby") / name,
               frame_of(FrameType::Hello, hello, kFirstLinkVersion));
  }
  const ProcessInfo process{.pid = 4242, .uid = 1001, .name = "calrt-run"};
  const ResidentReport report{
      "fake", DeviceHolder{process, "/models/m", 1U << 30, 9, 1.5}, {process, {}}};
  write_file(corpus_of("link-status") / "seed-report",
             frame_of(FrameType::Report, report, kLinkVersion));
  write_file(
      corpus_of("link-status") / "seed-busy",
      frame_of(FrameType::Closing, CallFailure{ErrorCode::DeviceBusy, "busy"}, kFirstLinkVersion));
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
  remake_lobby_seeds();
}

}  // namespace

// tools/scripts/fuzz.sh runs a target for each corpus, and makes its dictionary from its sources.
TEST_CASE("each fuzz target has a corpus, sources and a row in the manual") {
  const std::string manual = read_text_file(source_path("docs/fuzzing.md"), 1U << 20);
  const std::string targets = manual.substr(0, manual.find("\n## Measured"));
  std::set<std::string> names;
  for (const FuzzTarget& target : fuzz_targets()) {
    const std::string name(target.name);
    INFO(name);
    CHECK(names.insert(name).second);
    CHECK(targets.find("\n| `" + name + "` | ") != std::string::npos);
    for (const std::string_view source : split(target.sources, ' ')) {
      CHECK((!source.empty() && std::filesystem::exists(source_path(source))));
    }
  }
  std::set<std::string> corpora;
  for (const auto& entry : std::filesystem::directory_iterator(corpus_of(""))) {
    corpora.insert(entry.path().filename());
  }
  CHECK(corpora == names);
}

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
