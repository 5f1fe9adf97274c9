#include <algorithm>
#include <cstring>

#include "calrt/chain.h"
#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

using Values = std::vector<std::uint32_t>;

/// One graph, from x to y, which are declared as plain words.
Calbin word_package(const Scratch& scratch, const std::string& name, bool shared = false,
                    std::uint64_t inputs = 4, std::uint64_t outputs = 4) {
  return build_package(
      scratch / name,
      {.graphs = {{name, {{"x", {inputs}, DataType::U32}}, {{"y", {outputs}, DataType::U32}}}},
       .shared_slots = shared});
}

/// Its last word is factor * the input's last + 1, and the others are the input's.
std::function<void(const FakeJob&)> affine_graph(std::uint32_t factor) {
  return [factor](const FakeJob& job) {
    std::ranges::copy(job.inputs[0], job.outputs[0].begin());
    std::uint32_t word = 0;
    std::memcpy(&word, job.inputs[0].last(4).data(), 4);
    word = word * factor + 1;
    std::memcpy(job.outputs[0].last(4).data(), &word, 4);
  };
}

std::shared_ptr<FakeDevice> affine_device(std::vector<FakeFault> faults = {}) {
  return std::make_shared<FakeDevice>(FakeOptions{.faults = std::move(faults),
                                                  .graphs = {{"a", affine_graph(2)},
                                                             {"b", affine_graph(3)},
                                                             {"c", affine_graph(5)},
                                                             {"d", affine_graph(7)}},
                                                  .log_size = 1000});
}

/// The results for 0, 1, 2, ...
Values stream_counting(
    FrameStream& stream, std::uint32_t frames, const std::function<void()>& between = [] {}) {
  Values results;
  const auto keep = [&](const std::optional<TensorList>& outputs) {
    if (outputs) results.push_back(outputs->at(0).as<std::uint32_t>().back());
  };
  for (std::uint32_t value = 0; value < frames; ++value) {
    TensorList inputs = stream.make_frame();
    inputs[0].as<std::uint32_t>().back() = value;
    keep(stream.push(std::move(inputs)));
    between();
  }
  keep(stream.finish());
  return results;
}

std::string call_letters(const FakeDevice& device) {
  std::string letters;
  for (const FakeCall& call : device.calls()) letters += "ALwrcs.0X"[static_cast<int>(call.kind)];
  return letters;
}

TEST_CASE("a buffer has its tensor's true type and shape, from its offset on") {
  const Scratch scratch;
  Calbin package = word_package(scratch, "a");
  set_tensor_view(package, "x", parse_tensor_view("2x2xbf16@4"));
  set_tensor_view(package, "y", parse_tensor_view("2x2xbf16@2"));
  std::vector<std::string> seen;
  const auto graph = [&](const FakeJob& job) {
    CHECK(job.graph.inputs[0].type == DataType::U32);
    seen.emplace_back(reinterpret_cast<const char*>(job.inputs[0].data()) + 4, 8);
    std::memcpy(job.outputs[0].data(), "..abcdefgh......", 16);
  };
  Runtime runtime(package, std::make_shared<FakeDevice>(FakeOptions{.graphs = {{"a", graph}}}));
  TensorBuffer input = runtime.make_input("a", "x");
  CHECK(input.bytes().size() == 16);
  CHECK(input.shape().size() == 2);
  CHECK_ERROR(input.as<std::uint32_t>(), InvalidArgument, "bf16");
  std::ranges::fill(input.as<Bf16>(), Bf16{0x4142});

  const Job first = runtime.submit("a", {{"x", input}});
  const TensorBuffer output = first.read("y");
  CHECK(output.as<Bf16>()[0].bits == ('b' << 8 | 'a'));
  runtime.submit("a", {{"x", first, "y"}}).wait();
  runtime.submit("a", {{"x", output}}).wait();
  CHECK(seen == std::vector<std::string>{"BABABABA", "abcdefgh", "abcdefgh"});

  package.settings.tensors["x"] = parse_tensor_view("5xf32");
  CHECK_ERROR(Runtime(package, affine_device()), BadPackage, "takes 20 bytes", "has 16");
}

TEST_CASE("one loop serves shared and separate addresses, and overlaps where it can") {
  for (const bool shared : {true, false}) {
    const Scratch scratch;
    const auto device = affine_device();
    Runtime runtime(word_package(scratch, "a", shared), device);
    runtime.load("a");
    device->clear_calls();
    FrameStream stream(runtime, "a");
    CHECK(stream_counting(stream, 3) == Values{1, 3, 5});
    CHECK(call_letters(*device) == (shared ? "ws.rws.rws.r" : "wsws.rws.r.r"));
    CHECK(stream_counting(stream, 1) == Values{1});
    CHECK_ERROR(stream.push({}), InvalidArgument, "1 input");
  }
}

TEST_CASE("a fault at any job loses no frame and swaps none") {
  using Kind = FakeFault::Kind;
  for (const bool shared : {true, false}) {
    const Scratch scratch;
    const Calbin package = word_package(scratch, "a", shared);
    for (const Kind kind : {Kind::Error, Kind::Unplug, Kind::Hang}) {
      for (std::uint64_t job = 1; job <= 8; ++job) {
        CAPTURE(job);
        Runtime runtime(package, affine_device({{kind, job}}),
                        {.job_timeout = std::chrono::milliseconds(5)});
        FrameStream stream(runtime, "a", {.repeat = 2});
        CHECK(stream_counting(stream, 4) == Values{1, 3, 5, 7});
        CHECK(stream.differing_runs() == 0);
      }
    }
    Runtime runtime(package, affine_device({{Kind::Error, 2}}));
    FrameStream stream(runtime, "a", {.retries = 0});
    CHECK_ERROR(stream_counting(stream, 4), DeviceFailed, "fault");
    CHECK(stream_counting(stream, 2) == Values{1, 3});
  }
}

TEST_CASE("a stream outlives other jobs and other packages between its frames") {
  const Scratch scratch;
  const auto device = affine_device();
  Runtime other(word_package(scratch, "b"), device);
  Runtime runtime(word_package(scratch, "a", true), device);
  FrameStream stream(runtime, "a", {.retries = 0});
  const auto run_zeros = [](Runtime& on, const char* graph) {
    on.submit(graph, {{"x", on.make_input(graph, "x")}}).wait();
  };
  CHECK(stream_counting(stream, 3, [&] { run_zeros(runtime, "a"); }) == Values{1, 3, 5});
  CHECK(stream_counting(stream, 3, [&] { run_zeros(other, "b"); }) == Values{1, 3, 5});
}

TEST_CASE("repeats count the runs that differ within the view, and give the first") {
  const Scratch scratch;
  Calbin package = word_package(scratch, "a");
  int jobs = 0;
  const auto flaky = [&](const FakeJob& job) {
    affine_graph(2)(job);
    job.outputs[0][0] = static_cast<std::byte>(++jobs);
    if (jobs == 5) job.outputs[0].back() = std::byte{1};
  };
  set_tensor_view(package, "y", parse_tensor_view("3xu32@4"));
  Runtime runtime(package, std::make_shared<FakeDevice>(FakeOptions{.graphs = {{"a", flaky}}}));
  FrameStream stream(runtime, "a", {.repeat = 3});
  CHECK(stream_counting(stream, 2) == Values{1, 3});
  CHECK(jobs == 6);
  CHECK(stream.differing_runs() == 1);
}

TEST_CASE("a chain deploys each package once, whether its frames wait in memory or in a file") {
  for (const std::uint64_t words : {4, 1 << 19}) {
    const Scratch scratch;
    std::vector<ChainStage> stages;
    for (const char* name : {"a", "b", "c", "d"}) {
      stages.push_back({word_package(scratch, name, stages.size() == 1, words, words), name});
    }
    const auto device = affine_device();
    std::uint32_t next = 0;
    Values results;
    const auto reports = Chain(stages).run(
        device,
        {.frames = 5,
         .fill = [&](TensorList& inputs) { inputs[0].as<std::uint32_t>().back() = next++; },
         .take =
             [&](const TensorList& out) { results.push_back(out[0].as<std::uint32_t>().back()); }});
    // ((((2x + 1) * 3 + 1) * 5 + 1) * 7 + 1
    CHECK(results == Values{148, 358, 568, 778, 988});
    CHECK(std::ranges::count(call_letters(*device), 'A') == 4);
    REQUIRE(reports.size() == 4);
    CHECK(reports[2].frames == 5);
    CHECK(reports[2].stats.bytes_deployed == 4096);
  }
}

TEST_CASE("a stage reports the job time of a device that has to subtract its deployments") {
  using std::chrono::seconds;
  struct Subtracting final : ForwardingDevice {
    Subtracting() : ForwardingDevice(affine_device()) {}
    std::optional<JobTiming> job_timing(std::chrono::milliseconds) override {
      return JobTiming{.jobs = seconds(2), .deployments = seconds(700), .by_subtraction = true};
    }
  };
  const Scratch scratch;
  const Chain chain({{word_package(scratch, "a"), "a"}});
  const StageReport report = chain.run(std::make_shared<Subtracting>(), {}).at(0);
  CHECK(report.job_time == seconds(2));
  CHECK(report.deploy_time == seconds(700) + report.stats.deploy_time);
  CHECK(report.job_time_by_subtraction);

  const StageReport timed =
      chain.run(std::make_shared<FakeDevice>(FakeOptions{.job_ms = 5}), {.frames = 4}).at(0);
  CHECK(timed.job_time >= std::chrono::milliseconds(20));
  CHECK_FALSE(timed.job_time_by_subtraction);
}

TEST_CASE("a chain whose sizes, types or shapes do not meet is refused") {
  const Scratch scratch;
  ChainStage first{word_package(scratch, "a"), "a"};
  ChainStage second{word_package(scratch, "b"), "b"};
  const ChainStage wide{word_package(scratch, "c", false, 8), "c"};
  CHECK_ERROR(Chain({first, second, wide}), BadInput, "16 bytes", "32 bytes");
  set_tensor_view(first.package, "y", parse_tensor_view("2x4xbf16"));
  CHECK_NOTHROW(Chain({first, second}));
  CHECK_ERROR(Chain({first}).run(affine_device(), {.options = {.csrs = {CsrValue{}}}}),
              InvalidArgument, "ChainStage");
  for (const char* other : {"4x2xbf16", "2x4xf16"}) {
    set_tensor_view(second.package, "x", parse_tensor_view(other));
    CHECK_ERROR(Chain({first, second}), BadInput, "2x4xbf16", other);
  }
  std::filesystem::remove(scratch / "c/param_blk0.bin");
  CHECK_ERROR(Chain({first, wide}), BadPackage, "param_blk0.bin");
}

TEST_CASE("the fake's formula is the same when it is worked ahead, and gone when its job fails") {
  const Scratch scratch;
  const Calbin package = word_package(scratch, "g", false, 5000, 9001);
  const std::vector<std::byte> input(20000, std::byte{7});
  std::uint32_t state = 2166136261U;
  for (std::size_t i = 0; i < input.size(); ++i) state = (state ^ 7) * 16777619U;
  std::vector<std::byte> expected(36004);
  for (std::byte& byte : expected) {
    byte = static_cast<std::byte>((state = state * 1664525U + 1013904223U) >> 24);
  }
  const auto device = std::make_shared<FakeDevice>(
      FakeOptions{.faults = {{FakeFault::Kind::Error, 3}}, .job_ms = 5, .link_mbps = 100});
  Runtime runtime(package, device);
  const auto submit = [&] { return runtime.submit("g", {{"x", input}}); };
  for (const Job& job : {submit(), submit()})
    CHECK(std::ranges::equal(job.read("y").bytes(), expected));

  const std::array failing{submit(), submit()};
  CHECK_ERROR(failing[1].wait(), DeviceFailed, "fault");
  std::vector<std::byte> left(expected.size());
  device->read({0, package.submodels[0].outputs[0].range(failing[1].slot()).address}, left);
  CHECK(std::ranges::count(left, std::byte{0x7F}) == std::ssize(left));
}

}  // namespace
}  // namespace calrt::test
