#include "engine/engine_request.h"

#include <utility>

#include "engine/dispatcher.h"
#include "support/timeout.h"

namespace calrt {

void EngineRequest::publish(const Piece* piece) {
  if (piece == nullptr) return;
  {
    const std::lock_guard lock(mutex_);
    pieces_.push_back(*piece);
  }
  has_next_.notify_all();
}

void EngineRequest::close(const std::optional<Error>& failure) {
  {
    const std::lock_guard lock(mutex_);
    failure_ = failure;
    if (!failure) result_ = completion.take_result();
    is_closed_ = true;
  }
  has_next_.notify_all();
  has_result_.notify_all();
}

Stream& Stream::operator=(Stream&& other) noexcept {
  const Stream previous(std::exchange(request_, std::exchange(other.request_, nullptr)));
  return *this;
}

Stream::~Stream() {
  if (request_) cancel();
}

std::optional<Piece> Stream::next() {
  EngineRequest& request = *request_;
  std::unique_lock lock(request.mutex_);
  request.has_next_.wait(lock, [&] { return request.is_closed_ || !request.pieces_.empty(); });
  if (request.pieces_.empty()) return std::nullopt;
  Piece piece = std::move(request.pieces_.front());
  request.pieces_.pop_front();
  return piece;
}

GenerationResult Stream::result() const {
  EngineRequest& request = *request_;
  std::unique_lock lock(request.mutex_);
  request.has_result_.wait(lock, [&] { return request.is_closed_; });
  if (request.failure_) throw Error(*request.failure_);
  return request.result_;
}

bool Stream::wait_for_next(std::chrono::milliseconds timeout) const {
  EngineRequest& request = *request_;
  std::unique_lock lock(request.mutex_);
  return request.has_next_.wait_for(lock, bounded_timeout(timeout),
                                    [&] { return request.is_closed_ || !request.pieces_.empty(); });
}

bool Stream::wait_for_result(std::chrono::milliseconds timeout) const {
  EngineRequest& request = *request_;
  std::unique_lock lock(request.mutex_);
  return request.has_result_.wait_for(lock, bounded_timeout(timeout),
                                      [&] { return request.is_closed_; });
}

void Stream::cancel() const {
  if (request_->is_cancelled_.exchange(true)) return;
  if (const auto dispatcher = request_->dispatcher_.lock()) dispatcher->withdraw(request_);
}

}  // namespace calrt
