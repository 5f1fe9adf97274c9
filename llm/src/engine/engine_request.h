#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "calrt/llm/engine.h"
#include "schedule/completion.h"

namespace calrt {

class Dispatcher;

/// One request, between the thread that works on it and the threads that read its Stream.
class EngineRequest {
 public:
  EngineRequest(Completion work, std::weak_ptr<Dispatcher> dispatcher)
      : completion(std::move(work)), dispatcher_(std::move(dispatcher)) {}

  // These two belong to whoever holds the request: the dispatcher's queue, or one worker.
  Completion completion;
  std::uint32_t faults_since_last_token = 0;

  bool is_cancelled() const { return is_cancelled_; }
  /// Takes null for no piece.
  void publish(const Piece* piece);
  /// Ends the stream with the completion's result, or with `failure`.
  void close(const std::optional<Error>& failure);

 private:
  friend class Stream;

  std::weak_ptr<Dispatcher> dispatcher_;
  std::atomic<bool> is_cancelled_ = false;

  std::mutex mutex_;
  // Two conditions, so that a reader who wants only the result is not woken for each token.
  std::condition_variable has_next_;
  std::condition_variable has_result_;
  std::deque<Piece> pieces_;
  bool is_closed_ = false;
  GenerationResult result_;
  std::optional<Error> failure_;
};

}  // namespace calrt
