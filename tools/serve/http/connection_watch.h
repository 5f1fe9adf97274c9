#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <unordered_map>

#include "files/descriptor.h"

namespace calrt::tools {

/// Watches connections while their own threads are busy. It tells a request at once that its client
/// has left, and shuts a connection whose client keeps the server waiting. Any thread may call it.
///
/// libmicrohttpd's own timeout will not do: each trickled byte restarts it, and it runs on while a
/// response is being generated.
class ConnectionWatch {
 public:
  /// Unlike a descriptor, it is never used again.
  using Id = std::uint64_t;

  explicit ConnectionWatch(std::chrono::milliseconds patience);
  ConnectionWatch(const ConnectionWatch&) = delete;
  ConnectionWatch& operator=(const ConnectionWatch&) = delete;
  ~ConnectionWatch();

  /// The socket must stay open until remove(). It starts out as after wait_for_client().
  Id add(int socket);
  void remove(Id id);

  /// Gives the client `patience`, from now, to do its part.
  void wait_for_client(Id id);
  /// Stops that clock.
  void wait_for_server(Id id);

  /// Sets or clears the function that is called, once, when the connection is abandoned.
  void on_abandon(Id id, std::function<void()> cancel);
  /// Treats every connection as abandoned, later ones too, but leaves them open for a last word.
  void abandon_all();

 private:
  using Clock = std::chrono::steady_clock;

  struct Connection {
    int socket = -1;
    std::optional<Clock::time_point> deadline;
    bool is_abandoned = false;
    std::function<void()> cancel;

    void abandon();
  };

  void run();
  void shut_overdue();

  const std::chrono::milliseconds patience_;
  Descriptor epoll_;
  Descriptor stop_event_;
  std::mutex mutex_;
  std::unordered_map<Id, Connection> connections_;
  Id last_id_ = 0;
  bool abandons_all_ = false;
  std::thread thread_;
};

}  // namespace calrt::tools
