#include <random>

#include "device/link/plain_device.h"
#include "device/link/samples.h"
#include "harness/check.h"
#include "link/resident_device.h"

namespace calrt::test {
namespace {

struct DeployedOnce {
  DeployedOnce() {
    REQUIRE_FALSE(resident.attach(package));
    resident.write({0, 1000}, Bytes(100));
    resident.write({1, 1060}, Bytes(40));
    resident.copy({0, 1000}, {1, 1000}, 60);
    resident.load(sample_graph("prefill"));
    resident.load(sample_graph("decode"));
    device->take_log();
  }

  void fail_in(std::string_view call, ErrorCode code) {
    device->before = [=](std::string_view made) {
      if (made == call) throw Error(code, "as the test asked");
    };
  }

  bool next_client_finds_weights() {
    resident.release();
    return resident.attach(package);
  }

  std::shared_ptr<PlainDevice> device = std::make_shared<PlainDevice>();
  ResidentDevice resident{device};
  PackageDescription package = sample_package();
};

TEST_CASE_FIXTURE(DeployedOnce, "the next client finds weights and graphs, but no job and no KV") {
  resident.submit(0, Slot::Ping, {});
  resident.submit(1, Slot::Pong, {});
  resident.release();
  CHECK(device->take_log() == "submit:0 submit:1 wait:2 reset_row:0 reset_row:1");

  Bytes word(4);
  CHECK_ERROR(resident.read({}, word), DeviceRefused, "attach()");
  package.path = "/a/copy";
  CHECK(resident.attach(package));
  CHECK_ERROR(resident.submit(0, Slot::Ping, {}), DeviceRefused, "not loaded");
  CHECK(resident.load(sample_graph("decode")) == 0);
  CHECK(resident.submit(0, Slot::Ping, {}) == 1);
  resident.wait(1, kAmpleTime);
  CHECK(device->take_log() == "submit:1 wait:3");
}

TEST_CASE("a device that keeps no KV has its one row reset for the next client too") {
  const auto device = std::make_shared<PlainDevice>();
  device->can.keeps_kv = false;
  ResidentDevice resident(device);
  resident.attach(sample_package());
  resident.submit(resident.load(sample_graph("decode")), Slot::Ping, {});
  device->take_log();
  resident.release();
  CHECK(device->take_log() == "wait:1 reset_row:0");
}

TEST_CASE("weights count as in place only while nothing can have changed them") {
  using Event = void (*)(DeployedOnce&);
  const std::vector<std::tuple<std::string, bool, Event>> cases{
      {"nothing", true, [](DeployedOnce&) {}},
      {"writes beside them", true,
       [](DeployedOnce& it) {
         it.resident.write({0, 990}, Bytes(10));
         it.resident.write({0, 1100}, Bytes(10));
         it.resident.write({2, 1000}, Bytes(10));
       }},
      {"a failed job", true,
       [](DeployedOnce& it) {
         it.resident.submit(0, Slot::Ping, {});
         it.fail_in("wait", ErrorCode::DeviceFailed);
       }},
      {"a write over the last byte", false,
       [](DeployedOnce& it) {
         it.resident.write({1, 1099}, Bytes(8));
       }},
      {"a copy over the first byte", false,
       [](DeployedOnce& it) {
         it.resident.copy({}, {0, 999}, 2);
       }},
      {"a graph that writes to them", false,
       [](DeployedOnce& it) {
         GraphDescription graph = sample_graph();
         graph.outputs[0].addresses[1] = 1050;
         it.resident.load(graph);
       }},
      {"a reset", false, [](DeployedOnce& it) { it.resident.reset(); }},
      {"a job left hanging", false,
       [](DeployedOnce& it) {
         it.resident.submit(0, Slot::Ping, {});
         it.fail_in("wait", ErrorCode::DeviceTimeout);
       }},
      {"a row that cannot be emptied", false,
       [](DeployedOnce& it) {
         it.resident.submit(0, Slot::Ping, {});
         it.fail_in("reset_row", ErrorCode::DeviceRefused);
       }},
      {"a lost device", false,
       [](DeployedOnce& it) {
         it.fail_in("copy", ErrorCode::DeviceLost);
         CHECK_ERROR(it.resident.copy({}, {0, 8}, 1), DeviceLost, "asked");
       }},
      {"another fingerprint", false, [](DeployedOnce& it) { it.package.fingerprint = "second"; }},
      {"other reservations", false, [](DeployedOnce& it) { ++it.package.reservations[0].size; }},
      {"another package in between", false, [](DeployedOnce& it) { it.resident.attach({}); }},
  };
  for (const auto& entry : cases) {
    INFO(std::get<0>(entry));
    DeployedOnce deployed;
    std::get<2>(entry)(deployed);
    CHECK(deployed.next_client_finds_weights() == std::get<1>(entry));
  }
}

TEST_CASE_FIXTURE(DeployedOnce, "a deployment that is not whole, or not known, is never found") {
  package.fingerprint = "second";
  SUBCASE("one byte short") {
    resident.attach(package);
    resident.write({0, 1000}, Bytes(100));
    resident.write({1, 1000}, Bytes(99));
  }
  SUBCASE("the last write fails") {
    resident.attach(package);
    resident.write({0, 1000}, Bytes(100));
    fail_in("write", ErrorCode::DeviceRefused);
    CHECK_ERROR(resident.write({1, 1000}, Bytes(100)), DeviceRefused, "asked");
  }
  SUBCASE("a write's error surfaces later") {
    resident.attach(package);
    for (const std::uint32_t chip : {0, 1}) resident.write({chip, 1000}, Bytes(100));
    fail_in("load", ErrorCode::DeviceRefused);
    CHECK_ERROR(resident.load(sample_graph()), DeviceRefused, "asked");
  }
  SUBCASE("no fingerprint") {
    package.fingerprint.clear();
    resident.attach(package);
    for (const std::uint32_t chip : {0, 1}) resident.write({chip, 1000}, Bytes(100));
  }
  CHECK_FALSE(next_client_finds_weights());
}

TEST_CASE_FIXTURE(DeployedOnce, "a reset that fails at a client's leaving is tried for the next") {
  resident.submit(0, Slot::Ping, {});
  device->before = [](std::string_view) { throw Error(ErrorCode::DeviceLost, "unplugged"); };
  resident.release();
  CHECK_ERROR(resident.attach(package), DeviceLost, "unplugged");
  device->before = {};
  CHECK_FALSE(resident.attach(package));
  CHECK(device->take_log() == "submit:0 reset attach");
}

TEST_CASE("the ledger agrees with a count of the writes to each byte") {
  constexpr std::uint64_t kBytes = 12;
  std::mt19937 random(11);
  const auto any_range = [&] {
    const std::uint64_t address = random() % kBytes;
    return AddressRange{address, random() % (kBytes - address + 1)};
  };
  int completed = 0;
  for (int round = 0; round < 5000; ++round) {
    const PackageDescription package{.weights = {{any_range(), 0b01}, {any_range(), 0b11}}};
    WeightLedger ledger(package, false);
    std::array<std::array<int, kBytes>, 2> writes{};
    for (int step = 0; step < 5; ++step) {
      const std::uint32_t chip = random() % 2;
      const AddressRange range = any_range();
      ledger.record({chip, range.address}, range.size);
      for (std::uint64_t i = 0; i < range.size; ++i) ++writes[chip][range.address + i];
      bool each_once = true;
      for (const WeightRange& weights : package.weights) {
        for (const std::uint32_t holder : chips_of(weights.chips)) {
          for (std::uint64_t i = 0; i < weights.range.size; ++i) {
            each_once &= writes[holder][weights.range.address + i] == 1;
          }
        }
      }
      REQUIRE(ledger.complete() == each_once);
      completed += each_once ? 1 : 0;
    }
  }
  CHECK(completed > 1000);
}

}  // namespace
}  // namespace calrt::test
