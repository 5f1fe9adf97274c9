#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <thread>
#include <utility>

#include "calrt/device/fake.h"
#include "calrt/device/server.h"
#include "harness/paths.h"
#include "harness/placeholders.h"
#include "harness/process.h"
#include "harness/variable.h"
#include "tools/bindings/c/handles.h"

namespace calrt::test {
namespace {

using Bytes = std::vector<std::uint8_t>;

const GraphSpec kPair{"pair",
                      {{"a", {2}, DataType::U8}, {"b", {1}, DataType::U8}},
                      {{"first", {3}, DataType::U8}, {"second", {2}, DataType::U8}}};
const GraphSpec kWords{"words", {{"x", {2}, DataType::U32}}, {{"y", {4}, DataType::U32}}, {"gain"}};

/// The fake's outputs for a graph's inputs, from its documentation.
Bytes hashed(const Bytes& inputs, std::size_t count) {
  std::uint32_t hash = 2166136261U;
  for (const std::uint8_t byte : inputs) hash = (hash ^ byte) * 16777619U;
  Bytes outputs(count);
  for (std::uint8_t& byte : outputs) {
    hash = hash * 1664525U + 1013904223U;
    byte = static_cast<std::uint8_t>(hash >> 24);
  }
  return outputs;
}

struct CGraphs {
  explicit CGraphs(const PackageSpec& spec, std::vector<const char*> tensors = {}) {
    build_package(folder.path(), spec);
    const calrt_package_options options{
        .struct_size = sizeof options, .tensors = tensors.data(), .tensor_count = tensors.size()};
    calrt_package* opened = nullptr;
    ok(calrt_package_open(folder.path().c_str(), &options, &opened));
    package.reset(opened);
  }

  Owned<calrt_session> session(const std::string& device = "fake",
                               std::uint32_t retries = 0) const {
    const calrt_session_options options{
        .struct_size = sizeof options, .device = device.c_str(), .retries = retries};
    calrt_session* opened = nullptr;
    ok(calrt_session_open(package.get(), &options, &opened));
    return {opened, calrt_session_free};
  }

  Scratch folder;
  Owned<calrt_package> package{nullptr, calrt_package_free};
};

/// A fake that the test can watch and program, which the C library reaches through a socket.
struct ServedFake {
  explicit ServedFake(FakeOptions options)
      : fake(std::make_shared<FakeDevice>(std::move(options))) {}
  ServedFake(const ServedFake&) = delete;
  ServedFake& operator=(const ServedFake&) = delete;
  ~ServedFake() { server->stop(); }

  std::string uri() const { return "socket:path=" + (folder / "s").string(); }

  Scratch folder;
  std::shared_ptr<FakeDevice> fake;
  std::unique_ptr<DeviceServer> server = DeviceServer::on_socket(fake, folder / "s");
  std::jthread thread{[this] { server->run(); }};
};

calrt_error* submit_job(const Owned<calrt_session>& session, const char* graph,
                        std::vector<calrt_input> inputs, std::vector<calrt_csr> csrs = {}) {
  const calrt_job job{sizeof job, graph, inputs.data(), inputs.size(), csrs.data(), csrs.size()};
  return calrt_session_submit(session.get(), &job);
}

calrt_error* submit_pair(const Owned<calrt_session>& session, std::uint8_t number) {
  const Bytes a{1, 2};
  return submit_job(session, "pair", {{"b", &number, 1}, {"a", a.data(), 2}});
}

Bytes receive_pair(const Owned<calrt_session>& session) {
  Bytes both(5);
  const calrt_output outputs[]{{"second", &both[3], 2}, {"first", both.data(), 3}};
  ok(calrt_session_receive(session.get(), outputs, 2));
  return both;
}

Bytes pair_result(std::uint8_t number) { return hashed({1, 2, number}, 5); }

std::string describe_tensor(const calrt_tensor_info* tensor) {
  std::string text = tensor->name;
  for (std::uint32_t axis = 0; axis < tensor->rank; ++axis) {
    text += " " + std::to_string(tensor->shape[axis]);
  }
  return text + ": " + std::to_string(tensor->element_count) + " in " +
         std::to_string(tensor->byte_size);
}

TEST_CASE("a package lists its graphs, with the types that calrt.json and the options declare") {
  PackageSpec spec{.graphs = {kWords, kPair}};
  spec.settings.tensors = {{"x", {DataType::F32, {2}}}, {"y", {DataType::I16, {2, 4}}}};
  const CGraphs graphs(spec, {"x=2x2xbf16", "y.score = f32@12"});
  const calrt_graph_info* pair = calrt_package_graph(graphs.package.get(), 0);
  const calrt_graph_info* words = calrt_package_graph(graphs.package.get(), 1);
  CHECK(calrt_package_graph(graphs.package.get(), 2) == nullptr);
  CHECK(calrt_package_graph(nullptr, 0) == nullptr);

  CHECK(std::string(pair->name) == "pair");
  REQUIRE((pair->input_count == 2 && pair->output_count == 2 && pair->csr_count == 0));
  CHECK(describe_tensor(pair->outputs[1]) == "second 2: 2 in 2");
  CHECK(pair->outputs[1]->type == CALRT_TYPE_U8);
  REQUIRE((words->input_count == 1 && words->output_count == 2 && words->csr_count == 1));
  CHECK(describe_tensor(words->inputs[0]) == "x 2 2: 4 in 8");
  CHECK(words->inputs[0]->type == CALRT_TYPE_BF16);
  CHECK(describe_tensor(words->outputs[0]) == "y 2 4: 8 in 16");
  CHECK(words->outputs[0]->type == CALRT_TYPE_I16);
  CHECK(describe_tensor(words->outputs[1]) == "y.score: 1 in 4");
  CHECK(words->outputs[1]->type == CALRT_TYPE_F32);
  CHECK(std::string(words->csrs[0]) == "gain");

  char* json = nullptr;
  ok(calrt_package_inspect(graphs.package.get(), &json));
  CHECK_CONTAINS(Owned<char>(json, calrt_string_free).get(), "bf16");
}

TEST_CASE("a wrong declaration of a tensor says what is wrong with it") {
  const PackageSpec spec{.graphs = {kWords}};
  CHECK_ERROR(CGraphs(spec, {"2xf32"}), InvalidArgument, "expected NAME=");
  CHECK_ERROR(CGraphs(spec, {"x=2xf33"}), InvalidArgument, "the type must be");
  CHECK_ERROR(CGraphs(spec, {"x=3xf32"}), InvalidArgument, "x: 3xf32 takes 12 bytes");
  CHECK_ERROR(CGraphs(spec, {"z=2xf32"}), InvalidArgument, "no tensor", "it has");
  CHECK_ERROR(CGraphs(spec, {nullptr}), InvalidArgument, "declaration must not be NULL");
}

TEST_CASE("a job runs on the caller's buffers, after its package is freed") {
  CGraphs graphs({.graphs = {kWords}}, {"x=3xuint8@2", "y.tail=2xuint8@14"});
  const auto session = graphs.session();
  graphs.package.reset();
  const Bytes x{7, 8, 9};
  Bytes y(17, 0xAA);
  Bytes tail(2);
  const calrt_input input{.data = x.data(), .size = 3};
  const calrt_output outputs[]{{.data = y.data(), .size = 17}, {"y.tail", tail.data(), 2}};
  const calrt_job job{.struct_size = sizeof job, .inputs = &input, .input_count = 1};
  ok(calrt_session_run(session.get(), &job, outputs, 2));

  Bytes expected = hashed({0, 0, 7, 8, 9, 0, 0, 0}, 16);
  CHECK(tail == Bytes{expected[14], expected[15]});
  expected.push_back(0xAA);
  CHECK(y == expected);
}

TEST_CASE("a buffer of another type is converted, or refused if an integer would change") {
  FakeOptions copies;
  copies.graphs["words"] = [](const FakeJob& job) {
    std::ranges::copy(job.inputs[0], job.outputs[0].begin());
  };
  const ServedFake device(copies);
  const CGraphs graphs({.graphs = {kWords}}, {"x=2xbf16", "y=2xbf16"});
  const auto session = graphs.session(device.uri());
  // bf16 has eight significant bits, so the first is a tie, and goes to the even neighbour.
  const double x[]{1 + 3.0 / 256, -2};
  const calrt_input input{nullptr, x, sizeof x, CALRT_TYPE_F64};
  std::array<std::uint16_t, 2> bits{};
  std::array<float, 2> floats{};
  std::array<std::int8_t, 2> integers{};
  const calrt_output outputs[]{{"y", bits.data(), 4}, {"y", floats.data(), 8, CALRT_TYPE_F32}};
  const calrt_output whole{"y", integers.data(), 2, CALRT_TYPE_I8};

  const calrt_job job{.struct_size = sizeof job, .inputs = &input, .input_count = 1};
  CHECK_FAILS(calrt_session_run(session.get(), &job, &whole, 1), BadInput, "y");
  ok(calrt_session_submit(session.get(), &job));
  CHECK_FAILS(calrt_session_receive(session.get(), &whole, 1), BadInput, "y");
  ok(calrt_session_receive(session.get(), outputs, 2));
  CHECK(bits == std::array<std::uint16_t, 2>{0x3F82, 0xC000});
  CHECK(floats == std::array{1.015625F, -2.0F});
}

TEST_CASE("the next job is on the device before the last is waited for, where addresses allow") {
  for (const bool shared_slots : {false, true}) {
    const ServedFake device({.log_size = 1000});
    const CGraphs graphs({.graphs = {kPair}, .shared_slots = shared_slots});
    const auto session = graphs.session(device.uri());
    ok(submit_pair(session, 0));
    for (std::uint8_t frame = 0; frame < 4; ++frame) {
      if (frame < 3) ok(submit_pair(session, static_cast<std::uint8_t>(frame + 1)));
      CHECK(receive_pair(session) == pair_result(frame));
    }
    std::string order;
    for (const FakeCall& call : device.fake->calls()) {
      if (call.kind == FakeCall::Kind::Submit) order += call.slot == Slot::Ping ? "i" : "o";
      if (call.kind == FakeCall::Kind::Wait) order += ".";
    }
    CHECK(order == (shared_slots ? "i.o.i.o." : "io.i.o.."));
  }
}

TEST_CASE("jobs may change their graph and their CSRs") {
  FakeOptions options;
  options.graphs["words"] = [](const FakeJob& job) {
    job.outputs[0][0] = static_cast<std::byte>(job.csrs.empty() ? 0 : job.csrs[0].value);
  };
  const ServedFake device(options);
  const CGraphs graphs({.graphs = {kPair, kWords}}, {"y=uint8"});
  const auto session = graphs.session(device.uri());
  const std::uint32_t x[2]{};
  const auto receive_gain = [&] {
    std::uint8_t gain = 0;
    const calrt_output output{.data = &gain, .size = 1};
    ok(calrt_session_receive(session.get(), &output, 1));
    return gain;
  };
  ok(submit_job(session, "words", {{"x", x, 8}}, {{"gain", 5}}));
  ok(submit_job(session, "words", {{"x", x, 8}}, {{"gain", 6}}));
  CHECK(receive_gain() == 5);
  ok(submit_pair(session, 9));
  CHECK(receive_gain() == 6);
  CHECK(receive_pair(session) == pair_result(9));
}

TEST_CASE("a rejected call leaves the waiting jobs as they were") {
  const CGraphs graphs({.graphs = {kPair, kWords}});
  const auto session = graphs.session();
  std::uint8_t room[16]{};
  const calrt_input x{"x", room, 8};
  const calrt_job job{sizeof job, "words", &x, 1};
  const auto receive = [&](calrt_output output) {
    return calrt_session_receive(session.get(), &output, 1);
  };
  const calrt_output short_y{"y", room, 15};
  CHECK_FAILS(calrt_session_run(session.get(), &job, &short_y, 1), InvalidArgument,
              "takes 16 bytes", "has 15");
  CHECK_FAILS(receive({}), InvalidArgument, "no job waits");

  ok(submit_pair(session, 1));
  CHECK_FAILS(submit_job(session, nullptr, {x}), InvalidArgument, "no graph", "pair", "words");
  CHECK_FAILS(submit_job(session, "word", {x}), InvalidArgument, "no graph", "words");
  CHECK_FAILS(submit_job(session, "words", {}), InvalidArgument, "is missing");
  CHECK_FAILS(submit_job(session, "words", {x, x}), InvalidArgument, "given twice");
  CHECK_FAILS(submit_job(session, "pair", {{nullptr, room, 2}}), InvalidArgument, "no input");
  CHECK_FAILS(submit_job(session, "words", {{"x", room, 7}}), InvalidArgument, "takes 8 bytes",
              "declare its true type");
  CHECK_FAILS(submit_job(session, "words", {{"x", room, 9}}), InvalidArgument, "has 9");
  CHECK_FAILS(submit_job(session, "words", {{"x", nullptr, 8}}), InvalidArgument,
              "data must not be NULL");
  CHECK_FAILS(submit_job(session, "words", {{"x", room, 8, 13}}), InvalidArgument, "CALRT_TYPE_");
  const float halves[]{1, 0.5};
  CHECK_FAILS(submit_job(session, "words", {{"x", halves, 8, CALRT_TYPE_F32}}), BadInput, "0.5");
  CHECK_FAILS(submit_job(session, "words", {x}, {{"loss"}}), InvalidArgument, "no CSR", "gain");
  CHECK_FAILS(submit_job(session, "words", {x}, {{"gain"}, {"gain"}}), InvalidArgument, "twice");
  CHECK_FAILS(calrt_session_run(session.get(), &job, nullptr, 0), InvalidArgument, "receive it");
  CHECK_FAILS(receive({"first", room, 2}), InvalidArgument, "takes 3 bytes");
  CHECK_FAILS(receive({"first", nullptr, 3}), InvalidArgument, "data must not be NULL");
  CHECK_FAILS(receive({"y", room, 16}), InvalidArgument, "no output", "second");
  ok(submit_pair(session, 2));
  CHECK_FAILS(submit_pair(session, 3), InvalidArgument, "receive one first");
  CHECK(receive_pair(session) == pair_result(1));
  CHECK(receive_pair(session) == pair_result(2));
  // It is freed with a job in flight.
  ok(submit_pair(session, 4));
}

TEST_CASE("a session outlives faults, or else loses its jobs and goes on") {
  const CGraphs graphs({.graphs = {kPair}});
  for (const std::string fault : {"error", "unplug"}) {
    const auto patient = graphs.session("fake:fault=" + fault + "@1");
    ok(submit_pair(patient, 1));
    ok(submit_pair(patient, 2));
    CHECK(receive_pair(patient) == pair_result(1));
    CHECK(receive_pair(patient) == pair_result(2));
  }
  const auto strict = graphs.session("fake:fault=unplug@1", CALRT_NONE);
  ok(submit_pair(strict, 1));
  CHECK_FAILS(submit_pair(strict, 2), DeviceLost);
  CHECK_ERROR(receive_pair(strict), InvalidArgument, "no job waits");
  ok(submit_pair(strict, 3));
  CHECK(receive_pair(strict) == pair_result(3));
}

TEST_CASE("the timing is that of the job received last") {
  const CGraphs graphs({.graphs = {kPair}});
  // The modelled time of a job is a lower bound.
  const auto session = graphs.session("fake:job_ms=20");
  calrt_timing timing{sizeof timing};
  CHECK_FAILS(calrt_session_timing(session.get(), &timing), InvalidArgument, "run one first");
  for (int frame = 0; frame < 3; ++frame) {
    const auto start = std::chrono::steady_clock::now();
    ok(submit_pair(session, 1));
    receive_pair(session);
    const std::chrono::nanoseconds whole = std::chrono::steady_clock::now() - start;
    ok(calrt_session_timing(session.get(), &timing));
    CHECK((timing.write_ns > 0 && timing.job_ns >= 20'000'000 && timing.read_ns > 0));
    CHECK(std::cmp_less_equal(timing.write_ns + timing.job_ns + timing.read_ns, whole.count()));
    CHECK(timing.includes_deployment == 0);
  }
}

TEST_CASE("a session's null arguments are refused by name") {
  const CGraphs graphs({.graphs = {kPair}});
  const auto owned = graphs.session();
  calrt_session* session = owned.get();
  calrt_session* opened = session;
  const calrt_job job{sizeof job};
  const calrt_job no_inputs{.struct_size = sizeof job, .input_count = 1};
  const calrt_job no_csrs{.struct_size = sizeof job, .csr_count = 1};
  calrt_timing timing{sizeof timing};
  const std::pair<calrt_error*, std::string> cases[]{
      {calrt_session_open(nullptr, nullptr, &opened), "package"},
      {calrt_session_open(graphs.package.get(), nullptr, nullptr), "session"},
      {calrt_session_run(nullptr, &job, nullptr, 0), "session"},
      {calrt_session_run(session, nullptr, nullptr, 0), "job"},
      {calrt_session_run(session, &job, nullptr, 1), "outputs"},
      {calrt_session_submit(nullptr, &job), "session"},
      {calrt_session_submit(session, &no_inputs), "job->inputs"},
      {calrt_session_submit(session, &no_csrs), "job->csrs"},
      {calrt_session_receive(nullptr, nullptr, 0), "session"},
      {calrt_session_timing(nullptr, &timing), "session"},
      {calrt_session_timing(session, nullptr), "timing"}};
  for (const auto& refusal : cases) {
    CHECK_FAILS(refusal.first, InvalidArgument, ": " + refusal.second + " must not be NULL");
  }
  CHECK(opened == nullptr);
  calrt_session_free(nullptr);
  const calrt_session_options newer{.struct_size = sizeof newer, .device = "fake", .reserved = 1};
  CHECK_FAILS(calrt_session_open(graphs.package.get(), &newer, &opened), Unsupported, "newer");
}

std::string as_raw(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

Outcome check_kernel(std::vector<std::string> arguments) {
  return run(build_path("test-bin/check-kernel").string(), std::move(arguments));
}

TEST_CASE("the C example checks frames of a kernel") {
  const CGraphs graphs({.graphs = {kWords}});
  const Scratch files;
  std::vector<float> expected;
  for (const std::uint8_t letter : Bytes{'a', 'b', 'c'}) {
    for (const std::uint8_t byte : hashed(Bytes(8, letter), 16)) expected.push_back(byte);
  }
  const auto check = [&](const std::string& frames) {
    return check_kernel({graphs.folder.path(), "fake", files.write("x", frames),
                         files.write("y", as_raw(expected)), "0.5", "y=16xuint8"});
  };
  const std::string three = "aaaaaaaabbbbbbbbcccccccc";
  CHECK(check(three).status == 0);
  expected[40] += 1;
  const Outcome wrong = check(three);
  CHECK(wrong.status == 4);
  CHECK_CONTAINS(wrong.out, "words: 1 of 48 values are wrong");
}

/// Bilinear, with the centres of pixels aligned, from [32,32,16] in bf16 to [64,64,16].
std::vector<float> doubled_image(const std::string& raw) {
  std::vector<Bf16> image(raw.size() / 2);
  std::memcpy(image.data(), raw.data(), raw.size());
  const auto neighbour = [](std::size_t at) {
    return at % 2 == 0 ? std::max<std::size_t>(at / 2, 1) - 1
                       : std::min<std::size_t>(at / 2 + 1, 31);
  };
  std::vector<float> result(std::size_t{64} * 64 * 16);
  for (std::size_t index = 0; index < result.size(); ++index) {
    const std::size_t row = index / 16 / 64;
    const std::size_t column = index / 16 % 64;
    const auto along = [&](std::size_t line) {
      const auto at = [&](std::size_t x) { return image[(line * 32 + x) * 16 + index % 16]; };
      return 0.75F * at(column / 2).to_float() + 0.25F * at(neighbour(column)).to_float();
    };
    result[index] = 0.75F * along(row / 2) + 0.25F * along(neighbour(row));
  }
  return result;
}

TEST_CASE("the C example checks a board's output of resize against the formula") {
  const auto manifests = real_package("resize");
  if (!manifests) return;
  const Scratch files;
  const auto package = files.copy(*manifests, "resize");
  add_placeholder_payloads(load_calbin(package));
  const auto board = source_path("../shared/board/resize");
  const ScopedVariable folder("BOARD", board.string());
  // The stand-in answers only to the very bytes that the board was given.
  const ScopedVariable kernel("DORT_STAND_IN_KERNEL",
                              R"(cmp "$IN" "$BOARD/in_x.bin" && cat "$BOARD/out_y.bin" >"$OUT")");
  const auto expected = files.write("y", as_raw(doubled_image(read_file(board / "in_x.bin"))));
  const auto check = [&](const std::string& tolerance) {
    return check_kernel(
        {package, "dort:lock=external,program=" + build_path("test-bin/dort-stand-in").string(),
         board / "in_x.bin", expected, tolerance, "in_x=32x32x16xbf16", "out_y=64x64x16xbf16"});
  };
  const Outcome passed = check("0.01");
  CHECK_MESSAGE(passed.status == 0, passed.out, passed.err);
  CHECK_CONTAINS(passed.out, "resize_pkg: 0 of 65536 values are wrong");
  // The board rounds to bf16.
  CHECK(check("0.00001").status == 4);
}

}  // namespace
}  // namespace calrt::test
