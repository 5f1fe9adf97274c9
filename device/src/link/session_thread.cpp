#include "link/session_thread.h"

#include "link/session.h"

namespace calrt {

void SessionThread::start(std::unique_ptr<ByteStream> stream) {
  stream_ = std::move(stream);
  session_ = std::async(std::launch::async, [this] {
    serve_session(device_, *stream_);
    stream_->interrupt();
    device_.release();
  });
}

bool SessionThread::idle_within(Patience patience) {
  if (session_.valid() && session_.wait_for(patience) != std::future_status::ready) return false;
  session_ = {};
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
