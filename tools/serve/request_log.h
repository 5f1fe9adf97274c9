#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <string>

#include "serve/http/handler.h"
#include "serve/streams.h"

namespace calrt::tools {

/// The one line that a request leaves in the log, written when this object goes. It is made of
/// numbers and the server's own words, and never of what a client sent or a model said.
class RequestLog {
 public:
  /// Unless `is_verbose`, only a failure of the server itself is logged.
  RequestLog(const HttpRequest& request, bool is_verbose);
  RequestLog(const RequestLog&) = delete;
  RequestLog& operator=(const RequestLog&) = delete;
  ~RequestLog();

  void generates(std::shared_ptr<const Streams> streams, std::size_t prompt_tokens);
  /// `error_code` is an ApiError's, or empty.
  void answers(unsigned status, std::string error_code);
  /// For a failure of the server in a stream, which has had its status.
  void note_fault() { has_fault_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  std::string describe_generation();

  const Clock::time_point begin_ = Clock::now();
  const bool is_verbose_;
  std::string method_and_route_;
  bool is_poll_ = false;  ///< Of the page, which would drown the rest.
  bool has_fault_ = false;
  unsigned status_ = 0;
  std::string error_code_;
  std::shared_ptr<const Streams> streams_;
  std::size_t prompt_tokens_ = 0;
};

}  // namespace calrt::tools
