#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "calrt/llm/engine.h"
#include "schedule/task.h"

namespace calrt {

class Dispatcher;

/// One request, between the thread that works on it and the threads that read its Stream. The
/// Task and `shunned` belong to whoever holds the request: the dispatcher's queue, or one worker.
class EngineRequest final : public Task {
 public:
  EngineRequest(Completion work, std::shared_ptr<const ChatForecast> chat,
                std::uint32_t retry_limit, std::weak_ptr<Dispatcher> dispatcher,
                StreamCallbacks callbacks = {});

  bool is_cancelled() noexcept override { return is_cancelled_; }
  bool wants_logits() const override { return static_cast<bool>(callbacks_.on_logits); }
  void on_logits(const LogitsView& logits) override;
  void on_piece(const Piece& piece) override;

  void mark_cancelled() { is_cancelled_ = true; }
  /// Ends the stream with the completion's result, or with `failure`.
  void close(const std::optional<Error>& failure);
  /// Ends the stream as Cancelled with the pieces so far, while a worker still holds the Task.
  void abandon();
  bool is_closed();
  /// The tokens of its prompt, and of its reply so far. Any thread may ask.
  std::uint32_t token_count();
  // Once it is closed.
  bool was_cut_short() const { return result_.finish_reason == FinishReason::Cancelled; }
  const ChatMessage& reply() const { return result_.message; }

  const std::shared_ptr<const ChatForecast> forecast;  ///< Null unless it is a chat's.

  /// The devices on which it has failed since its last token.
  std::vector<std::size_t> shunned;
  /// Whether it would rather wait for another device than go back to one of those.
  bool insists = false;

 private:
  friend class Stream;

  void tell_of_end();
  bool has_next() const { return is_closed_ || pieces_read_ < pieces_.size(); }

  std::weak_ptr<Dispatcher> dispatcher_;
  const StreamCallbacks callbacks_;
  std::atomic<bool> is_cancelled_ = false;

  std::mutex mutex_;
  // Two conditions, so that a reader who wants only the result is not woken for each token.
  std::condition_variable has_next_;
  std::condition_variable has_result_;
  std::vector<Piece> pieces_;
  std::size_t pieces_read_ = 0;
  std::uint32_t token_count_ = 0;
  bool is_closed_ = false;
  GenerationResult result_;
  std::optional<Error> failure_;
};

}  // namespace calrt
