#include "link/session_thread.h"

#include "link/session.h"

namespace calrt {

void SessionThread::start(std::unique_ptr<ByteStream> stream, ProcessInfo client) {
  device_.activity().begin(std::move(client));
  stream_ = std::move(stream);
  session_ = std::async(std::launch::async, [this] {
    const auto raise = [](const EventFlag* flag) { flag->raise(); };
    const std::unique_ptr<const EventFlag, decltype(raise)> at_end(&ended_, raise);
    serve_session(device_, *stream_);
    stream_->interrupt();
    device_.release();
  });
}

ResidentReport SessionThread::report() {
  ResidentReport report{.device = device_.capabilities().name};
  if (session_.valid()) report.holder = device_.activity().holder();
  return report;
}

bool SessionThread::idle_within(Patience patience) {
  if (session_.valid() && session_.wait_for(patience) != std::future_status::ready) return false;
  session_ = {};
  ended_.clear();
  stream_.reset();
  return true;
}

void SessionThread::interrupt() {
  if (stream_) stream_->interrupt();
}

void SessionThread::finish() {
  interrupt();
  idle_within(kForever);
}

}  // namespace calrt
