#include <algorithm>
#include <numeric>

#include "calrt/device/fake.h"
#include "calrt/device/package_builder.h"
#include "calrt/runtime.h"
#include "harness/check.h"
#include "harness/scratch.h"
#include "json/json.h"

namespace calrt::test {
namespace {

using namespace std::chrono_literals;
using Words = std::vector<std::int32_t>;

TensorSpec four_words(std::string name) { return {std::move(name), {4}, DataType::I32}; }

void sum_and_difference(const FakeJob& job) {
  const auto* a = reinterpret_cast<const std::int32_t*>(job.inputs[0].data());
  const auto* b = reinterpret_cast<const std::int32_t*>(job.inputs[1].data());
  std::transform(a, a + 4, b, reinterpret_cast<std::int32_t*>(job.outputs[0].data()), std::plus());
  std::transform(a, a + 4, b, reinterpret_cast<std::int32_t*>(job.outputs[1].data()), std::minus());
}

/// A runtime with the graph (a, b) -> (sum, difference), and a graph of floats.
struct Calculator {
  explicit Calculator(FakeOptions options = {}, bool shared_slots = false,
                      const RuntimeOptions& runtime_options = {})
      : device(make_device(std::move(options))),
        runtime(build_package(scratch.path(),
                              {.graphs = {{"calc",
                                           {four_words("a"), four_words("b")},
                                           {four_words("sum"), four_words("difference")},
                                           {"mode"}},
                                          {"floats", {{"x", {4}}}, {{"y", {2, 2}, DataType::I32}}}},
                               .shared_slots = shared_slots}),
                device, runtime_options) {}

  static std::shared_ptr<FakeDevice> make_device(FakeOptions options) {
    options.graphs["calc"] = sum_and_difference;
    options.log_size = 100;
    return std::make_shared<FakeDevice>(options);
  }

  /// a = first, first + 1, ...; b = 1, 1, 1, 1.
  Job start(std::int32_t first) {
    TensorBuffer a = runtime.make_input("calc", "a");
    TensorBuffer b = runtime.make_input("calc", "b");
    std::iota(a.as<std::int32_t>().begin(), a.as<std::int32_t>().end(), first);
    std::ranges::fill(b.as<std::int32_t>(), 1);
    return runtime.submit("calc", {{"b", b}, {"a", a}});
  }

  std::size_t count(FakeCall::Kind kind) const {
    return std::ranges::count(device->calls(), kind, &FakeCall::kind);
  }

  Scratch scratch;
  std::shared_ptr<FakeDevice> device;
  Runtime runtime;
};

Words words_of(const Job& job, std::string_view output) {
  const TensorBuffer tensor = job.read(output);
  return {tensor.as<std::int32_t>().begin(), tensor.as<std::int32_t>().end()};
}

}  // namespace

TEST_CASE("two jobs fly at once, and outputs stay on the device until they are asked for") {
  Calculator calculator;
  const Job first = calculator.start(10);
  const Job second = calculator.start(20);
  CHECK(first.slot() == Slot::Ping);
  CHECK(second.slot() == Slot::Pong);
  CHECK(calculator.count(FakeCall::Kind::Wait) == 0);
  second.wait();
  CHECK(calculator.runtime.stats().read.bytes == 0);
  CHECK(words_of(second, "difference") == Words{19, 20, 21, 22});
  CHECK(words_of(first, "sum") == Words{11, 12, 13, 14});
  CHECK(calculator.runtime.stats().read.bytes == 32);
  CHECK(calculator.runtime.stats().written.transfers == 4);

  CHECK(calculator.runtime.would_overwrite("calc", first));
  CHECK_FALSE(calculator.runtime.would_overwrite("calc", second));
  calculator.start(30);
  CHECK_ERROR(first.read("sum"), InvalidArgument, "is gone");
  CHECK(words_of(second, "sum") == Words{21, 22, 23, 24});
}

TEST_CASE("a job waits for the one before it where slots are shared or overlap is off") {
  for (const bool shared_slots : {false, true}) {
    Calculator calculator({}, shared_slots, {.overlap = shared_slots});
    calculator.start(10);
    const Job second = calculator.start(20);
    CHECK(calculator.count(FakeCall::Kind::Wait) == 1);
    CHECK(words_of(second, "sum") == Words{21, 22, 23, 24});
  }
}

TEST_CASE("outputs feed inputs on the device, or through the host where they must") {
  for (const auto& [can_copy, shared_slots] :
       {std::pair{true, false}, {false, false}, {true, true}}) {
    Calculator calculator({.copy = can_copy}, shared_slots);
    const Job first = calculator.start(10);
    const Job second =
        calculator.runtime.submit("calc", {{"a", first, "difference"}, {"b", first, "sum"}});
    CHECK(calculator.runtime.stats().copied.bytes == (can_copy && !shared_slots ? 32 : 0));
    CHECK(calculator.runtime.stats().read.bytes + calculator.runtime.stats().copied.bytes == 32);
    CHECK(words_of(second, "sum") == Words{20, 22, 24, 26});
    CHECK(words_of(second, "difference") == Words{-2, -2, -2, -2});
  }
}

TEST_CASE("a call that is rejected says why, and changes nothing") {
  Calculator calculator;
  Runtime& runtime = calculator.runtime;
  TensorBuffer a = runtime.make_input("calc", "a");
  const TensorBuffer x = runtime.make_input("floats", "x");
  const Job square = runtime.submit("floats", {{"x", x}});
  runtime.load("calc");
  calculator.device->clear_calls();

  CHECK_ERROR(a.as<float>(), InvalidArgument, "int32", "f32");
  CHECK_ERROR(runtime.submit("nope", {}), InvalidArgument, "nope", "calc");
  CHECK_ERROR(runtime.submit("calc", {{"a", a}}), InvalidArgument, "missing");
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"a", a}}), InvalidArgument, "twice");
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"c", a}}), InvalidArgument, "no input");
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"b", x}}), InvalidArgument, "f32 [4]");
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"b", square, "y"}}), InvalidArgument, "[2,2]");
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"b", a.bytes(), 1}}), InvalidArgument,
              "do not fit");
  const std::vector<CsrValue> csrs{{1, 1}};
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"b", a}}, csrs), InvalidArgument, "no CSR");
  const std::vector<CsrValue> twice(2, {runtime.package().find_submodel("calc")->csrs[0].offset});
  CHECK_ERROR(runtime.submit("calc", {{"a", a}, {"b", a}}, twice), InvalidArgument, "twice");
  CHECK_ERROR(square.read("y", 1, a.bytes()), InvalidArgument, "within");
  CHECK_ERROR(square.read("y", 0, a.bytes().first(12), {4, 8}), InvalidArgument, "within");
  CHECK_ERROR(Calculator().runtime.submit("calc", {{"a", a}, {"b", square, "y"}}), InvalidArgument,
              "another Runtime");
  CHECK(calculator.device->calls().empty());
  CHECK(calculator.start(0).slot() == Slot::Pong);
}

TEST_CASE("a buffer's memory serves again, and jobs and buffers outlive their runtime") {
  auto calculator = std::make_unique<Calculator>();
  const std::byte* memory = calculator->runtime.make_input("calc", "a").bytes().data();
  const TensorBuffer buffer = calculator->runtime.make_input("calc", "b");
  CHECK(buffer.bytes().data() == memory);
  const Job job = calculator->start(1);
  calculator.reset();
  CHECK(words_of(job, "sum") == Words{2, 3, 4, 5});
  CHECK(buffer.as<std::int32_t>()[3] == 0);
}

TEST_CASE("a failed job takes the one behind it along, and spares the rest") {
  Calculator calculator({.faults = {{FakeFault::Kind::Error, 2}}});
  const Job before = calculator.start(1);
  const Job failed = calculator.start(2);
  const Job behind = calculator.start(3);
  CHECK_ERROR(behind.wait(), DeviceFailed);
  CHECK_ERROR(failed.read("sum"), DeviceFailed);
  CHECK_FALSE(before.has_failed());
  CHECK_FALSE(calculator.runtime.breakdown());
  CHECK(words_of(calculator.start(4), "sum") == Words{5, 6, 7, 8});
  CHECK(behind.has_failed());
}

TEST_CASE("a device that never answers fails at the deadline, and works again after recover()") {
  Calculator calculator({.faults = {{FakeFault::Kind::Hang, 2}}});
  const Job done = calculator.start(1);
  done.wait();
  CHECK_ERROR(calculator.start(2).wait(5ms), DeviceTimeout);
  CHECK_ERROR(calculator.start(3), DeviceTimeout, "recover()");
  const std::uint64_t deployed = calculator.runtime.stats().bytes_deployed;
  calculator.runtime.recover();
  CHECK(calculator.runtime.stats().bytes_deployed == 2 * deployed);
  CHECK(words_of(calculator.start(4), "sum") == Words{5, 6, 7, 8});
  CHECK_ERROR(done.read("sum"), InvalidArgument, "is gone");
}

TEST_CASE("two runtimes take turns on one device, each deploying again by itself") {
  Calculator first;
  const Scratch scratch;
  const Job done = first.start(1);
  done.wait();
  const Job flying = first.start(2);

  Runtime second(
      build_package(scratch.path(), {.graphs = {{"other", {{"x", {16}}}, {four_words("y")}}}}),
      first.device);
  const auto run_second = [&] {
    return words_of(second.submit("other", {{"x", second.make_input("other", "x")}}), "y");
  };
  const Words seconds_own = run_second();
  CHECK((done.is_wiped() && !done.has_failed() && flying.has_failed()));
  CHECK_ERROR(done.read("sum"), InvalidArgument, "another Runtime");
  CHECK_ERROR(flying.wait(), DeviceFailed, "another Runtime");
  first.runtime.probe();
  CHECK(first.count(FakeCall::Kind::Attach) == 2);

  for (std::int32_t turn = 0; turn < 3; ++turn) {
    CHECK(words_of(first.start(turn), "sum") == Words{turn + 1, turn + 2, turn + 3, turn + 4});
    CHECK(run_second() == seconds_own);
  }
  CHECK(first.count(FakeCall::Kind::Attach) == 8);
  CHECK(first.runtime.stats().recoveries == 0);
}

TEST_CASE("a trace has each job on its slot's lane, and each transfer on the link's") {
  const Scratch scratch;
  const auto trace = std::make_shared<Trace>(scratch / "trace.json");
  Calculator calculator({}, false, {.trace = trace});
  for (int job = 0; job < 300; ++job) calculator.start(job).read("sum");
  CHECK_FALSE(std::filesystem::exists(scratch / "trace.json"));
  trace->finish();

  const auto document = JsonDocument::load(scratch / "trace.json", 1 << 20);
  std::map<std::uint32_t, std::string> lanes;
  std::map<std::string, int> counts;
  for (const JsonField& event : document.root().at("traceEvents").elements()) {
    const std::string name = event.at("name").as_string();
    if (name == "thread_name")
      lanes[event.at("tid").as_uint32()] = event.at("args").at("name").as_string();
    if (event.at("ph").as_string() == "X")
      ++counts[lanes.at(event.at("tid").as_uint32()) + " " + name];
  }
  CHECK(counts["ping calc"] == 150);
  CHECK(counts["pong calc"] == 150);
  CHECK(counts["link write"] == 600);
  CHECK(counts["link read"] == 300);
  CHECK(counts["host wait"] == 300);
}

TEST_CASE("a full disk fails the trace and not the jobs") {
  const auto trace = std::make_shared<Trace>("/dev/full");
  Calculator calculator({}, false, {.trace = trace});
  for (int job = 0; job < 300; ++job) calculator.start(job);
  CHECK_ERROR(trace->finish(), Io, "/dev/full");
}

}  // namespace calrt::test
