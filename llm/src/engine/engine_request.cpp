#include "engine/engine_request.h"

#include <algorithm>
#include <utility>

#include "engine/dispatcher.h"
#include "support/timeout.h"
#include "text/reply/reply_reader.h"

namespace calrt {
namespace {

/// Plain copies share their message by a count inside libstdc++, which ThreadSanitizer cannot see.
Error unshared(const Error& error) { return {error.code(), error.what()}; }

}  // namespace

EngineRequest::EngineRequest(Completion work, std::shared_ptr<const ChatForecast> chat,
                             std::uint32_t retry_limit, std::weak_ptr<Dispatcher> dispatcher,
                             StreamCallbacks callbacks)
    : Task(std::move(work), retry_limit),
      forecast(std::move(chat)),
      dispatcher_(std::move(dispatcher)),
      callbacks_(std::move(callbacks)) {
  token_count_ = result_.stats.prompt_tokens = completion.stats().prompt_tokens;
}

void EngineRequest::on_logits(const LogitsView& logits) {
  const PromptScorer* scorer = completion.scorer();
  const std::size_t next =
      scorer != nullptr && !scorer->is_done() ? scorer->next() : completion.history().size();
  callbacks_.on_logits(static_cast<std::uint32_t>(next - 1), logits);
}

void EngineRequest::on_piece(const Piece& piece) {
  shunned.clear();
  {
    const std::lock_guard lock(mutex_);
    if (is_closed_) return;
    if (pieces_.empty()) pieces_.reserve(1 + std::min(completion.remaining(), kReservedTokens));
    pieces_.push_back(piece);
    if (piece.token) ++token_count_;
  }
  has_next_.notify_all();
  if (callbacks_.on_piece) callbacks_.on_piece();
}

void EngineRequest::close(const std::optional<Error>& failure) {
  {
    const std::lock_guard lock(mutex_);
    if (failure) failure_ = unshared(*failure);
    if (!failure) result_ = completion.take_result();
    is_closed_ = true;
  }
  tell_of_end();
}

void EngineRequest::abandon() {
  {
    const std::lock_guard lock(mutex_);
    for (const Piece& piece : pieces_) {
      append_piece(piece, result_);
      if (!piece.prompt_logprobs.empty()) result_.prompt_logprobs = piece.prompt_logprobs;
      if (piece.token) result_.tokens.push_back(*piece.token);
      if (piece.logprobs) result_.logprobs.push_back(*piece.logprobs);
    }
    result_.finish_reason = FinishReason::Cancelled;
    is_closed_ = true;
  }
  tell_of_end();
}

void EngineRequest::tell_of_end() {
  has_next_.notify_all();
  has_result_.notify_all();
  if (callbacks_.on_end) callbacks_.on_end();
}

bool EngineRequest::is_closed() {
  const std::lock_guard lock(mutex_);
  return is_closed_;
}

std::uint32_t EngineRequest::token_count() {
  const std::lock_guard lock(mutex_);
  return token_count_;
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
  request.has_next_.wait(lock, [&] { return request.has_next(); });
  if (request.pieces_read_ == request.pieces_.size()) return std::nullopt;
  return request.pieces_[request.pieces_read_++];
}

GenerationResult Stream::result() const {
  EngineRequest& request = *request_;
  std::unique_lock lock(request.mutex_);
  request.has_result_.wait(lock, [&] { return request.is_closed_; });
  if (request.failure_) throw unshared(*request.failure_);
  return request.result_;
}

bool Stream::wait_for_next(std::chrono::milliseconds timeout) const {
  EngineRequest& request = *request_;
  std::unique_lock lock(request.mutex_);
  return request.has_next_.wait_for(lock, bounded_timeout(timeout),
                                    [&] { return request.has_next(); });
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
