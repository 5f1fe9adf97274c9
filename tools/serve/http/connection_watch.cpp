#include "serve/http/connection_watch.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>

#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr ConnectionWatch::Id kStopEventId = 0;
/// How often deadlines are looked at.
constexpr std::chrono::milliseconds kSweepInterval{250};

bool watch_for(const Descriptor& epoll, int descriptor, std::uint32_t events, std::uint64_t id) {
  epoll_event event{.events = events, .data = {.u64 = id}};
  return ::epoll_ctl(epoll.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

}  // namespace

ConnectionWatch::ConnectionWatch(std::chrono::milliseconds patience)
    : patience_(patience),
      epoll_(::epoll_create1(EPOLL_CLOEXEC)),
      stop_event_(::eventfd(0, EFD_CLOEXEC)) {
  if (!watch_for(epoll_, stop_event_.get(), EPOLLIN, kStopEventId)) {
    fail(ErrorCode::Io, "cannot watch connections: {}", system_message());
  }
  thread_ = std::thread([this] { run(); });
}

ConnectionWatch::~ConnectionWatch() {
  ::eventfd_write(stop_event_.get(), 1);
  thread_.join();
}

ConnectionWatch::Id ConnectionWatch::add(int socket) {
  const std::lock_guard lock(mutex_);
  const Id id = ++last_id_;
  connections_[id] = {socket, Clock::now() + patience_, abandons_all_};
  if (!watch_for(epoll_, socket, EPOLLRDHUP | EPOLLONESHOT, id)) ::shutdown(socket, SHUT_RDWR);
  return id;
}

void ConnectionWatch::remove(Id id) {
  const std::lock_guard lock(mutex_);
  ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, connections_.at(id).socket, nullptr);
  connections_.erase(id);
}

void ConnectionWatch::wait_for_client(Id id) {
  const std::lock_guard lock(mutex_);
  connections_.at(id).deadline = Clock::now() + patience_;
}

void ConnectionWatch::wait_for_server(Id id) {
  const std::lock_guard lock(mutex_);
  connections_.at(id).deadline.reset();
}

void ConnectionWatch::on_abandon(Id id, std::function<void()> cancel) {
  const std::lock_guard lock(mutex_);
  Connection& connection = connections_.at(id);
  connection.cancel.swap(cancel);
  if (connection.is_abandoned) connection.abandon();
}

void ConnectionWatch::abandon_all() {
  const std::lock_guard lock(mutex_);
  abandons_all_ = true;
  for (auto& [id, connection] : connections_) connection.abandon();
}

void ConnectionWatch::Connection::abandon() {
  is_abandoned = true;
  if (cancel) std::exchange(cancel, nullptr)();
}

void ConnectionWatch::run() {
  std::array<epoll_event, 64> events{};
  Clock::time_point next_sweep;
  while (true) {
    const int count =
        ::epoll_wait(epoll_.get(), events.data(), events.size(), kSweepInterval.count());
    const std::lock_guard lock(mutex_);
    for (int index = 0; index < count; ++index) {
      const Id id = events[index].data.u64;
      if (id == kStopEventId) return;
      if (const auto found = connections_.find(id); found != connections_.end()) {
        found->second.abandon();
      }
    }
    if (Clock::now() < next_sweep) continue;
    shut_overdue();
    next_sweep = Clock::now() + kSweepInterval;
  }
}

void ConnectionWatch::shut_overdue() {
  const auto now = Clock::now();
  for (auto& [id, connection] : connections_) {
    if (!connection.deadline || now < *connection.deadline) continue;
    connection.deadline.reset();
    // This wakes the connection's thread, which closes it, and this one, which abandons it.
    ::shutdown(connection.socket, SHUT_RDWR);
  }
}

}  // namespace calrt::tools
