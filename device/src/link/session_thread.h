#pragma once

#include <future>
#include <memory>

#include "link/byte_stream.h"
#include "link/events.h"
#include "link/resident_device.h"

namespace calrt {

/// Serves a resident device to one client after another, on a thread of its own, so that a
/// transport can answer newcomers meanwhile.
class SessionThread {
 public:
  explicit SessionThread(std::shared_ptr<DeviceIo> device) : device_(std::move(device)) {}
  ~SessionThread() { finish(); }

  /// Only when idle.
  void start(std::unique_ptr<ByteStream> stream, ProcessInfo client = {});

  /// Readable once a session has ended, until idle_within() says so.
  int end_descriptor() const { return ended_.descriptor(); }

  /// Without the queue. It does not wait for the device.
  ResidentReport report();

  /// Whether the last client has gone and been cleaned up after. Its stream is then closed.
  bool idle_within(Patience patience);

  /// Whether the last client has gone, although the device may still be busy with its calls.
  bool client_has_left() const { return !stream_ || stream_->has_ended(); }

  /// Asks the session to end. A call that the device is in runs to its end first, but a wait for a
  /// job is given up after kAbandonedJobPatience, if the device can.
  void interrupt();

  /// Ends the session, and returns when idle.
  void finish();

 private:
  ResidentDevice device_;
  std::unique_ptr<ByteStream> stream_;
  EventFlag ended_;
  std::future<void> session_;
};

}  // namespace calrt
