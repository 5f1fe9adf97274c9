// Who has a resident device, and who gets it next.
#include <unistd.h>

#include <future>

#include "calrt/device/registry.h"
#include "device/link/plain_device.h"
#include "device/link/served.h"
#include "harness/check.h"
#include "link/activity.h"
#include "link/socket/socket_stream.h"

namespace calrt::test {
namespace {

struct Queue : SocketPlace {
  ResidentReport report() const { return report_on_device(uri()).resident.value(); }

  void await_length(std::size_t length) const {
    for (const LinkDeadline deadline(std::chrono::minutes(1)); report().queue.size() != length;) {
      REQUIRE(!deadline.passed());
      std::this_thread::sleep_for(Patience(1));
    }
  }

  std::shared_ptr<PlainDevice> device = std::make_shared<PlainDevice>();
  Served served{device, path};
};

TEST_CASE_FIXTURE(Queue, "waiting clients are served in order of arrival") {
  auto first = open_device(uri());
  std::mutex mutex;
  std::vector<std::size_t> order;
  std::vector<std::future<void>> clients;
  for (std::size_t number = 0; number < 6; ++number) {
    clients.push_back(std::async(std::launch::async, [&, number] {
      const auto client = open_device(uri("wait=60"));
      const std::lock_guard lock(mutex);
      order.push_back(number);
    }));
    await_length(number + 1);
  }
  CHECK_ERROR(open_device(uri("wait=0.05")), DeviceBusy, "has 6 waiting");
  await_length(6);
  first.reset();
  for (auto& client : clients) client.get();
  CHECK(order == std::vector<std::size_t>{0, 1, 2, 3, 4, 5});
}

TEST_CASE_FIXTURE(Queue, "a status names the holder while the device is stuck in a call") {
  CHECK(report_on_device(uri()).state == DeviceReport::State::Free);
  std::promise<void> entered;
  std::promise<void> released;
  const auto client = open_device(uri());
  client->attach({.path = "/models/m"});
  const GraphId graph = client->load({});
  for (int job = 0; job < 3; ++job) client->wait(client->submit(graph, Slot::Ping, {}), kForever);
  device->before = [&](std::string_view call) {
    if (call != "submit") return;
    entered.set_value();
    released.get_future().wait();
  };
  const JobId stuck = client->submit(graph, Slot::Ping, {});
  entered.get_future().wait();
  const DeviceHolder holder = report().holder.value();
  released.set_value();
  client->wait(stuck, kForever);
  device->before = [](std::string_view) {};
  CHECK(holder.process.pid == static_cast<std::uint32_t>(::getpid()));
  CHECK(holder.process.name == "test-link");
  CHECK(holder.package == "/models/m");
  CHECK(holder.jobs == 3);
  CHECK_ERROR(open_device(uri()), DeviceBusy, to_string(holder.process));
}

TEST_CASE_FIXTURE(Queue, "a connection that says nothing, or half a Hello, keeps nobody out") {
  const Descriptor silent = new_socket();
  const Descriptor halting = new_socket();
  REQUIRE(connect_socket(silent, socket_address(path)) == 0);
  REQUIRE(connect_socket(halting, socket_address(path)) == 0);
  REQUIRE(::write(halting.get(), "CLNK", 4) == 4);
  CHECK(!report().holder);
  CHECK_NOTHROW(open_device(uri()));
}

TEST_CASE("a holder's rate is that of its last seconds") {
  using namespace std::chrono_literals;
  Activity activity;
  const Activity::Clock::time_point start{};
  activity.begin({}, start);
  for (int second = 0; second < 20; ++second) {
    activity.note_jobs(second < 10 ? 100 : 8, start + second * 1s);
    if (second == 1) CHECK(activity.holder(start + 2s).jobs_per_second == 100);
  }
  CHECK(activity.holder(start + 20s).jobs_per_second == 8);
  CHECK(activity.holder(start + 30s).jobs_per_second == 0);
  CHECK(activity.holder(start + 30s).jobs == 1080);
}

}  // namespace
}  // namespace calrt::test
