#include <algorithm>
#include <cmath>
#include <random>

#include "calrt/device/registry.h"
#include "harness/formula.h"
#include "harness/scratch.h"
#include "rig.h"

namespace calrt::test {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Tries every entry at every length, as the documentation puts it.
std::optional<Token> scripted_by_search(const std::vector<FakeReply>& script,
                                        const Tokens& history) {
  std::optional<Token> best;
  std::pair<std::size_t, std::size_t> longest;
  for (const FakeReply& entry : script) {
    Tokens match = entry.after;
    for (const Token next : entry.reply) {
      const std::pair length{match.size(), entry.after.size()};
      if (match.size() <= history.size() &&
          std::equal(match.rbegin(), match.rend(), history.rbegin()) &&
          (!best || length > longest)) {
        best = next;
        longest = length;
      }
      match.push_back(next);
    }
  }
  return best;
}

TEST_CASE("follow gives each token's successor, and the hash after any other") {
  Rig rig(open_device("fake:follow=10/11/12/2"));
  CHECK(rig.generate({5, 10}, 4) == Tokens{11, 12, 2, formula_best({5, 10, 11, 12, 2}, 50)});
  CHECK(rig.generate({10, 5}, 1) == formula_tokens({10, 5}, 1, 50));
  CHECK(Rig(open_device("fake:follow=1/2/1")).generate({1}, 4) == Tokens{2, 1, 2, 1});
  CHECK_ERROR(Rig(open_device("fake:follow=1/50")), Usage, "token 50", "vocabulary");
}

TEST_CASE("a script file gives its replies, however it was saved") {
  const Scratch scratch;
  const std::string clean =
      R"([{"after": [2], "reply": [7, 7, 8]}, {"after": [1, 2], "reply": [9]}])";
  std::string utf16 = "\xFF\xFE";
  for (const char letter : clean) utf16 += {letter, '\0'};
  for (const std::string& text : {clean, "\xEF\xBB\xBF\t" + clean + "\r\n\r\n", utf16}) {
    Rig rig(open_device("fake:follow=2/3/4,script=" + scratch.write("s.json", text).string()));
    CHECK(rig.generate({0, 2}, 4) == Tokens{7, 7, 8, formula_best({0, 2, 7, 7, 8}, 50)});
    CHECK(rig.generate({1, 2}, 1) == Tokens{9});
    CHECK(rig.generate({3}, 1) == Tokens{4});
  }
}

TEST_CASE("a wrong script names its file and field") {
  const Scratch scratch;
  const auto open = [&](std::string_view text) {
    return open_device("fake:script=" + scratch.write("s.json", text).string());
  };
  CHECK_ERROR(open("[{"), BadInput, "s.json");
  CHECK_ERROR(open("{}"), BadInput, "s.json");
  CHECK_ERROR(open(R"([{"after": [1]}])"), BadInput, "s.json", "reply");
  CHECK_ERROR(open(R"([{"after": [1], "reply": [2, -3]}])"), BadInput, "[0].reply[1]");
  CHECK_ERROR(open_device("fake:script=" + (scratch / "none").string()), BadInput, "none");
}

TEST_CASE("the longest match wins, in random scripts and through rewinds") {
  std::mt19937 random(11);
  const auto some_tokens = [&](std::size_t least) {
    Tokens tokens(least + random() % 4);
    for (Token& token : tokens) token = static_cast<Token>(random() % 3);
    return tokens;
  };
  GraphDescription graph = language_graph(GraphPhase::Prefill);
  graph.language->rewindable = true;
  for (int round = 0; round < 40; ++round) {
    std::vector<FakeReply> script(4);
    for (FakeReply& entry : script) entry = {some_tokens(round % 3), some_tokens(0)};
    Rig rig(graph, {.script = script});
    Tokens history;
    for (int step = 0; step < 15; ++step) {
      history.resize(history.size() - std::min<std::size_t>(history.size(), random() % 3));
      const Tokens tokens = some_tokens(1);
      rig.run(0, {{.past = static_cast<std::uint32_t>(history.size()), .tokens = tokens}});
      history.insert(history.end(), tokens.begin(), tokens.end());
      CHECK(rig.best(0) == scripted_by_search(script, history).value_or(formula_best(history, 50)));
    }
  }
}

TEST_CASE("fault=error fails its job and the one behind it, and costs their rows") {
  Rig rig(open_device("fake:fault=error@2"));
  rig.run(0, {{.row = 2, .tokens = {5}}});
  rig.submit(0, Slot::Ping, {{.row = 0, .tokens = {1}}});
  rig.submit(0, Slot::Pong, {{.row = 1, .tokens = {2}}});
  CHECK_ERROR(rig.device->wait(2, kPatient), DeviceFailed, "job 2", "fault option");
  CHECK_ERROR(rig.device->wait(3, kPatient), DeviceFailed, "job 3", "job 2 before it");
  CHECK(rig.logits(0)[0] > 1e38);
  for (const std::uint32_t row : {0, 1}) {
    CHECK_ERROR(rig.run(0, {{.row = row, .past = 1, .tokens = {3}}}), DeviceRefused, "reset_row()");
  }
  rig.run(1, {{.row = 2, .past = 1, .tokens = {6}}});
  CHECK(rig.best(1, 2) == formula_best({5, 6}, kVocabulary));
  CHECK(rig.generate({1, 2}, 5) == formula_tokens({1, 2}, 5, kVocabulary));
}

TEST_CASE("fault=hang times out at the deadline, and lasts until reset()") {
  Rig rig(open_device("fake:fault=hang@2"));
  rig.submit(0, Slot::Ping, {{.tokens = {1}}});
  rig.submit(0, Slot::Pong, {{.past = 1, .tokens = {1}}});
  rig.device->wait(1, 0ms);
  SUBCASE("waited for") {
    const auto start = Clock::now();
    CHECK_ERROR(rig.device->wait(2, 20ms), DeviceTimeout, "job 2", "timed out");
    CHECK(Clock::now() - start >= 20ms);
  }
  SUBCASE("left to the next user") {
    rig.deploy();
    CHECK_ERROR(rig.device->wait(rig.submit(0, Slot::Ping, {{.tokens = {1}}}), 1ms), DeviceTimeout,
                "hangs");
  }
  CHECK_ERROR(rig.read(kSpare, 1), DeviceTimeout, "reset");
  CHECK_ERROR(rig.deploy(), DeviceTimeout, "reset");
  rig.device->reset();
  rig.deploy();
  CHECK(rig.generate({1}, 4) == formula_tokens({1}, 4, kVocabulary));
}

TEST_CASE("fault=unplug loses the device until reset(), and jobs count on through it") {
  Rig rig(open_device("fake:fault=unplug@2/error@4"));
  CHECK_ERROR(rig.generate({1}, 4), DeviceLost, "job 2", "unplugged");
  CHECK_ERROR(rig.device->reset_row(0), DeviceLost, "reset");
  CHECK_ERROR(rig.deploy(), DeviceLost, "reset");
  rig.device->reset();
  rig.deploy();
  CHECK_ERROR(rig.generate({1}, 4), DeviceFailed, "job 2");
  CHECK(rig.fake().job_count() == 4);
  rig.deploy();
  CHECK(rig.generate({1}, 6) == formula_tokens({1}, 6, kVocabulary));
}

TEST_CASE("fault=nan spoils one job's results and nothing else") {
  const GraphDescription graph =
      with_sampling(language_graph(GraphPhase::Prefill, true, DataType::F32, 56), DataType::I32);
  Rig rig(open_device("fake:fault=nan@1/nan@3"), {graph, plain_graph()});
  rig.run(0, {{.tokens = {1, 2}}});
  for (const std::uint32_t row : {0, 1}) {
    CHECK(std::ranges::all_of(rig.logits(0, row), [](float value) { return std::isnan(value); }));
  }
  CHECK(rig.read(graph.outputs[1]) == Bytes(12, std::byte{0x7F}));
  rig.run(0, {{.past = 2, .tokens = {3}}});
  CHECK(rig.best(0) == formula_best({1, 2, 3}, kVocabulary));
  rig.device->wait(rig.device->submit(1, Slot::Ping, {}), kPatient);
  CHECK(rig.read(rig.graphs[1].outputs[0]) == Bytes(6, std::byte{0xFF}));
}

TEST_CASE("a fault with + lasts through reset(), and gives way to one that begins later") {
  Rig rig(open_device("fake:fault=unplug@6+/error@2+/nan@4"));
  const auto afresh = [&] {
    rig.device->reset();
    rig.deploy();
    rig.run(0, {{.tokens = {1}}});
    return rig.logits(0)[0];
  };
  CHECK(std::isfinite(afresh()));
  CHECK_ERROR(afresh(), DeviceFailed, "fault option");
  CHECK_ERROR(afresh(), DeviceFailed, "fault option");
  CHECK(std::isnan(afresh()));
  CHECK_ERROR(afresh(), DeviceFailed, "fault option");
  CHECK_ERROR(afresh(), DeviceLost, "unplugged");
  CHECK_ERROR(afresh(), DeviceLost, "unplugged");
}

TEST_CASE("prefill_ms is the time of a job with several tokens in a row") {
  const auto busy_time = [](const std::string& uri) {
    Rig rig(open_device(uri));
    rig.run(0, {{.tokens = {1, 2}}});
    rig.run(0, {{.past = 2, .tokens = {3}}});
    rig.run(1, {{.row = 0, .past = 3, .tokens = {4}}, {.row = 1, .tokens = {5}}});
    return rig.fake().busy_time();
  };
  CHECK(busy_time("fake:job_ms=1,prefill_ms=7") == 9ms);
  CHECK(busy_time("fake:job_ms=1,prefill_ms=0") == 2ms);
  CHECK(busy_time("fake:job_ms=1") == 3ms);
}

// These two hold on a machine of any speed: they check lower bounds and the model's own figures.
TEST_CASE("job_ms runs jobs one after another, while the host goes on") {
  Rig rig(open_device("fake:job_ms=10"));
  const auto start = Clock::now();
  rig.submit(0, Slot::Ping, {{.tokens = {1}}});
  rig.submit(0, Slot::Pong, {{.past = 1, .tokens = {2}}});
  rig.device->wait(2, std::chrono::milliseconds::max());
  CHECK(Clock::now() - start >= 20ms);
  CHECK(rig.fake().busy_time() == 20ms);

  Rig slow(open_device("fake:job_ms=3600000"));
  const JobId job = slow.submit(0, Slot::Ping, {{.tokens = {1}}});
  slow.device->write(kSpare, counting_bytes(8));
  CHECK_ERROR(slow.device->wait(job, 5ms), DeviceTimeout, "job_ms");
  slow.device->reset();
  const auto busy = slow.fake().busy_time();
  CHECK(busy >= 5ms);
  CHECK(busy <= Clock::now() - start);
  CHECK(slow.fake().busy_time() == busy);
}

TEST_CASE("link_mbps slows writes and reads") {
  Rig rig(open_device("fake:link_mbps=0.5"));
  const auto start = Clock::now();
  rig.device->write(kSpare, counting_bytes(5000));
  CHECK(Clock::now() - start >= 10ms);
  CHECK(rig.read(kSpare, 5000) == counting_bytes(5000));
  CHECK(Clock::now() - start >= 20ms);
  CHECK(rig.fake().busy_time() == 0ms);
}

TEST_CASE("weights=discard keeps everything but the weights") {
  const DeviceAddress last{1, kWeights.address + kWeights.size - 1};
  CHECK(Rig(open_device("fake:weights=keep")).read(last, 1) == Bytes{std::byte{100}});
  Rig rig(open_device("fake:weights=discard"));
  CHECK_ERROR(rig.read(last, 1), DeviceRefused, "weights=discard");
  rig.device->write(last, counting_bytes(2));
  CHECK(rig.read({1, last.address + 1}, 1) == Bytes{std::byte{2}});
  CHECK(rig.generate({1}, 3) == formula_tokens({1}, 3, kVocabulary));
}

TEST_CASE("capabilities can be turned off") {
  const DeviceCapabilities all = open_device("fake")->capabilities();
  CHECK(all.name == "fake");
  CHECK((all.strided_read && all.copy && all.keeps_kv && !all.hardware && !all.keeps_weights));

  Rig rig(open_device("fake:strided_read=off,copy=0,keeps_kv=False"));
  const DeviceCapabilities& none = rig.device->capabilities();
  CHECK_FALSE((none.strided_read || none.copy || none.keeps_kv));
  CHECK_ERROR(rig.read(kSpare, 2, {1, 2}), DeviceRefused, "strided read", "capability");
  CHECK_ERROR(rig.device->copy(kSpare, {1, kSpare.address}, 1), DeviceRefused, "capability");
  rig.run(0, {{.tokens = {1}}});
  CHECK_ERROR(rig.run(0, {{.past = 1, .tokens = {2}}}), DeviceRefused, "keeps no KV");
  rig.run(0, {{.tokens = {1, 2}}});
  CHECK(rig.best(0) == formula_best({1, 2}, kVocabulary));
}

TEST_CASE("a wrong option says what is expected") {
  const std::pair<std::string, std::string_view> cases[] = {
      {"speed=1", "job_ms"},
      {"follow=1", "follow=10/11/12"},
      {"follow=1//2", "follow=10/11/12"},
      {"follow=1/4294967296", "follow=10/11/12"},
      {"follow=1/2/1/3", "both 2 and 3 after 1"},
      {"fault=error", "hang, nan or unplug"},
      {"fault=melt@1", "hang, nan or unplug"},
      {"fault=error@0", "counted from 1"},
      {"fault=error@1/nan@1", "one fault at most"},
      {"fault=error@+", "+ if it lasts"},
      {"fault=error@1++", "+ if it lasts"},
      {"job_ms=-1", "job_ms"},
      {"prefill_ms=-1", "prefill_ms"},
      {"link_mbps=1e-9", "at least 0.001"},
      {"weights=drop", "keep or discard"},
      {"copy=maybe", "on or off"},
      {"script=", "script="}};
  for (const auto& each : cases) CHECK_ERROR(open_device("fake:" + each.first), Usage, each.second);
  CHECK_ERROR(FakeDevice({.job_ms = std::nan("")}), InvalidArgument, "job_ms");
  CHECK_ERROR(FakeDevice({.graphs = {{"blend", nullptr}}}), InvalidArgument, "blend", "empty");
}

}  // namespace
}  // namespace calrt::test
