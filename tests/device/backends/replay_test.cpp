#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "backends/replay/replay_device.h"
#include "broken_device.h"
#include "calrt/device/package_builder.h"
#include "calrt/device/recording.h"
#include "calrt/device/registry.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "outcomes.h"

namespace calrt::test {
namespace {

struct Tape {
  std::shared_ptr<RecordingDevice> record(
      std::shared_ptr<DeviceIo> device = open_device("fake")) const {
    return std::make_shared<RecordingDevice>(std::move(device), path);
  }
  std::shared_ptr<DeviceIo> replay() const { return open_device("replay:path=" + uri_value(path)); }

  Scratch scratch;
  std::filesystem::path path = scratch / "run.rec";
};

std::vector<Token> generate(const Calbin& package, std::shared_ptr<DeviceIo> device,
                            const std::vector<Token>& prompt, std::size_t count = 4) {
  Executor executor(package, std::move(device));
  return greedy_tokens(executor, prompt, count);
}

constexpr AddressRange kWeights{1001, 20000};
const PackageDescription kTwoChips{
    .chips = 3,
    .reservations = {{0, 1 << 20}},
    .weights = {{{kWeights.address, 5000}, 3}, {{kWeights.address + 5000, 15000}, 3}}};

/// Writes the same weights in pieces of `piece` bytes and in an order that follows from `seed`.
void write_weights(DeviceIo& device, std::size_t piece, unsigned seed, std::size_t flipped = -1) {
  std::vector<std::byte> weights(kWeights.size);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    weights[i] = static_cast<std::byte>(i % 251 + (i == flipped ? 1 : 0));
  }
  std::vector<DeviceAddress> starts;
  for (std::size_t at = 0; at < weights.size(); at += piece)
    starts.insert(starts.end(), {{0, at}, {1, at}});
  std::ranges::shuffle(starts, std::mt19937(seed));
  device.attach(kTwoChips);
  for (const auto& [chip, at] : starts) {
    device.write({chip, kWeights.address + at},
                 std::span(weights).subspan(at, std::min(piece, weights.size() - at)));
  }
  device.reset();
}

/// Every kind of call, and an error: what testdata/recordings/version-1.rec holds.
void make_every_call(DeviceIo& device) {
  write_weights(device, 7000, 1);
  const Tensor words{"in", {2}, DataType::U32, "uint32", {0, 8}, 8};
  const Tensor positions{"at", {2}, DataType::I32, "s32", {16, 24}, 8};
  const Tensor logits{"out", {1, 1, 10}, DataType::F32, "f32", {64, 128}, 40};
  CHECK(!device.attach({.chips = 1, .reservations = {{0, 4096}}}));
  CHECK(device.load({.name = "g",
                     .chips = 1,
                     .inputs = {words, positions},
                     .outputs = {logits},
                     .csrs = {{"new", 4}, {"total", 8}},
                     .programs = {{{ProgramKind::Stream, "s.bin", 1}, {std::byte{1}}}},
                     .language = LanguageContract{
                         .phase = GraphPhase::Prefill,
                         .positions_input = 1,
                         .logits_output = 0,
                         .logits = {.type = DataType::F32, .vocabulary = 10, .width = 10},
                         .rows = {{4, 8}},
                         .max_tokens = 2,
                         .context_length = 2}}) == 0);
  const std::uint32_t inputs[] = {5, 6, 0, 0, 0, 0, 0, 1};
  device.write({0, 0}, std::as_bytes(std::span(inputs)));
  device.copy({0, 0}, {0, 8}, 8);
  const CsrValue csrs[] = {{8, 2}, {4, 2}};
  CHECK(device.submit(0, Slot::Pong, csrs) == 1);
  device.wait(1, std::chrono::seconds(1));
  std::vector<Bf16> halves(10);
  device.read({0, 130}, std::as_writable_bytes(std::span(halves)), {2, 4});
  CHECK(halves[formula_best({5, 6}, 10)].to_float() == 8);
  CHECK_ERROR(device.reset_row(3), DeviceRefused, "KV row 3");
}

}  // namespace

TEST_CASE("a recording of the suite passes the suite") {
  const Tape tape;
  const Scratch elsewhere;
  const std::string skipped =
      expect_conformance(*tape.record(), write_conformance_package(tape.scratch / "package"));
  CHECK(expect_conformance(*tape.replay(), write_conformance_package(elsewhere.path())) == skipped);
}

TEST_CASE("a run replays from a copy of its package, and holds no weights") {
  const Tape tape;
  const LanguagePackageSpec spec{.vocabulary = 100, .chips = 2, .weight_bytes = 1 << 20};
  const std::vector<Token> expected = formula_tokens({1, 2, 3}, 4, 100);
  const auto device = std::make_shared<BrokenDevice>(FakeOptions{.keeps_kv = false});
  device->claims.hardware = true;
  CHECK(generate(build_language_package(tape.scratch / "a", spec), tape.record(device),
                 {1, 2, 3}) == expected);
  CHECK(generate(build_language_package(tape.scratch / "b", spec), tape.replay(), {1, 2, 3}) ==
        expected);
  CHECK(std::filesystem::file_size(tape.path) < 10000);
  const DeviceCapabilities capabilities = tape.replay()->capabilities();
  CHECK(capabilities.name == "fake");
  CHECK(!capabilities.hardware);
}

TEST_CASE("recording and replay are repeatable, and a recorded device keeps its owner") {
  const Tape tape;
  const auto device = open_device("fake");
  const auto recorder = tape.record(device);
  CHECK(!device->capabilities().repeatable);
  CHECK(recorder->capabilities().repeatable);
  CHECK(&recorder->ownership() == &device->ownership());
  recorder->finish();
  CHECK(tape.replay()->capabilities().repeatable);
}

TEST_CASE("the first call that differs is reported, and stays reported") {
  const Tape tape;
  const Calbin package = build_language_package(tape.scratch / "package");
  generate(package, tape.record(), {1, 2, 3});
  CHECK_ERROR(generate(package, tape.replay(), {1, 2, 3}, 5), DeviceRefused, "no further call");

  const auto replay = tape.replay();
  CHECK_ERROR(generate(package, replay, {1, 9, 3}), DeviceRefused, "run.rec: call ",
              "words 1 2 3', actual 'write", "words 1 9 3'");
  CHECK_ERROR(replay->reset(), DeviceRefused, "words 1 9 3");

  const Program& program = package.submodels[1].programs.back();
  const auto image = package.path_of(package.submodels[1], program);
  tape.scratch.write(image.string(), read_file(image) + "!");
  CHECK_ERROR(generate(package, tape.replay(), {1, 2, 3}), DeviceRefused, "expected 'load prefill",
              "... program " + program.file);
}

TEST_CASE("weights match however they are cut and ordered, and only if every byte does") {
  const Tape tape;
  write_weights(*tape.record(), kWeights.size, 0);
  for (const std::size_t piece : {7, 4096, 4999, 12345}) {
    CHECK_NOTHROW(write_weights(*tape.replay(), piece, static_cast<unsigned>(piece)));
  }
  for (const std::size_t flipped : {0, 9000, 19999}) {
    CHECK_ERROR(write_weights(*tape.replay(), 4096, 0, flipped), DeviceRefused, "call 2 differs",
                "weights ... chip 0 size 20000");
  }
}

TEST_CASE("errors replay, and a run that ends in one is kept") {
  const Tape tape;
  const Calbin package = build_language_package(tape.scratch / "package");
  CHECK_ERROR(generate(package, tape.record(open_device("fake:fault=unplug@2")), {1}), DeviceLost,
              "job 2");
  CHECK_ERROR(generate(package, tape.replay(), {1}), DeviceLost, "job 2");

  const auto flaky = std::make_shared<BrokenDevice>();
  flaky->on_write = [writes = 0](DeviceAddress, BrokenDevice::Bytes) mutable {
    if (++writes == 3) throw Error(ErrorCode::DeviceLost, "the cable fell out");
  };
  const auto fail_then_deploy = [](const std::shared_ptr<DeviceIo>& device, std::size_t piece) {
    CHECK_ERROR(write_weights(*device, piece, 0), DeviceLost, "the cable fell out");
    CHECK_NOTHROW(write_weights(*device, piece, 0));
  };
  fail_then_deploy(tape.record(flaky), 5000);
  fail_then_deploy(tape.replay(), 333);
}

TEST_CASE("a recording appears only when it is finished") {
  const Tape tape;
  tape.scratch.write("run.rec", "an earlier one");
  tape.record().reset();
  const auto device = tape.record();
  device->reset();
  CHECK(read_file(tape.path) == "an earlier one");
  device->finish();
  device->reset();
  device->finish();
  const auto replay = tape.replay();
  replay->reset();
  CHECK_ERROR(replay->reset(), DeviceRefused, "call 2", "no further call");
  CHECK_ERROR(RecordingDevice(device, tape.scratch / "no/folder"), Io, "no/folder");
}

TEST_CASE("a full disk does not disturb the run, and finish() reports it") {
  const Tape tape;
  const auto device = tape.record();
  device->attach(kTwoChips);
  rlimit limit{};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit small{1000, limit.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &small);
  std::vector<std::byte> bytes(1 << 19);
  for (int i = 0; i < 4; ++i) device->read({0, 1 << 19}, bytes);
  ::setrlimit(RLIMIT_FSIZE, &limit);
  std::signal(SIGXFSZ, handler);
  CHECK_ERROR(device->finish(), Io, "run.rec", "free space");
  CHECK(std::filesystem::is_empty(tape.scratch.path()));
}

TEST_CASE("a recording of version 1 still plays") {
  const auto path = source_path("testdata/recordings/version-1.rec");
  if (!std::filesystem::exists(path)) {
    RecordingDevice device(open_device("fake"), path);
    make_every_call(device);
    FAIL_CHECK("the recording was missing and has been made; commit it");
  }
  make_every_call(*open_device("replay:path=" + uri_value(path)));
}

TEST_CASE("no change to a recording goes unnoticed") {
  const std::string whole = read_file(source_path("testdata/recordings/version-1.rec"));
  const auto read_all = [](const std::string& bytes) {
    RecordingReader reader(ByteSource::in_memory(std::as_bytes(std::span(bytes)), "the recording"));
    while (reader.next()) {
    }
  };
  CHECK_NOTHROW(read_all(whole));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] ^= static_cast<char>(1 << at % 8);
    CHECK_THROWS_AS(read_all(changed), Error);
    CHECK_THROWS_AS(read_all(whole.substr(0, at)), Error);
    CHECK_THROWS_AS(read_all(whole.substr(0, at) + whole.substr(at + 1)), Error);
  }
  CHECK_ERROR(read_all("{}"), BadInput, "not a recording", "--record");
  CHECK_ERROR(read_all(whole.substr(0, 500)), BadInput, "cut short");
  CHECK_ERROR(read_all(std::string(whole).replace(8, 1, "\2")), Unsupported, "version 2");
  CHECK_ERROR(read_all(std::string(whole).replace(80, 1, "?")), BadInput, "byte 48 is damaged");
}

}  // namespace calrt::test
