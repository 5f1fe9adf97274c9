#pragma once

#include <poll.h>

#include <list>
#include <memory>
#include <optional>
#include <vector>

#include "link/frame.h"
#include "link/session_thread.h"
#include "link/socket/socket_stream.h"

namespace calrt {

/// The connections that do not have the device: it hears what each wants, answers questions, and
/// hands the device on in order of arrival. It never waits for a client or for the device.
class Lobby {
 public:
  /// `sessions` must outlive the object.
  explicit Lobby(SessionThread& sessions) : sessions_(sessions) {}

  void add(Descriptor client);

  /// Adds what attend() needs to hear of, and returns how soon it is due otherwise.
  Patience watch(std::vector<pollfd>& watched) const;

  /// Does all that can be done now.
  void attend();

 private:
  struct Visitor {
    std::unique_ptr<SocketStream> stream;
    ProcessInfo process;
    LinkDeadline deadline{kGreetingPatience};
    std::optional<Errand> errand;  ///< Once its Hello has come.
    bool is_queued = false;        ///< It has been told so, and has no deadline.
  };

  /// Returns whether the visitor stays.
  bool attend_to(Visitor& visitor);
  bool queue_or_turn_away(Visitor& visitor);
  ResidentReport report();

  SessionThread& sessions_;
  std::list<Visitor> visitors_;  ///< Oldest first.
  std::size_t ahead_ = 0;        ///< In attend(): how many wait before the visitor in hand.
};

}  // namespace calrt
