#include "serve/request_log.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "request/finish_reason.h"
#include "serve/openai/api_error.h"
#include "serve/routes.h"
#include "support/log.h"
#include "support/seconds.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// How long the line of an abandoned request waits for the counts that its end brings.
constexpr std::chrono::seconds kCountsPatience{2};

constexpr std::array<std::string_view, 7> kLoggedMethods{"GET",   "HEAD",   "POST",   "PUT",
                                                         "PATCH", "DELETE", "OPTIONS"};

}  // namespace

RequestLog::RequestLog(const HttpRequest& request, bool is_verbose) : is_verbose_(is_verbose) {
  const Route* route = find_route(request.path);
  const bool is_known = std::ranges::count(kLoggedMethods, request.method) > 0;
  method_and_route_ =
      fmt::format("{} {}", is_known ? request.method : "-", route != nullptr ? route->path : "-");
  is_poll_ = route != nullptr && route->id == Route::Id::PageState;
}

RequestLog::~RequestLog() {
  const bool is_fault = has_fault_ || status_ == 500;
  if (!is_fault && (!is_verbose_ || (is_poll_ && status_ == 200))) return;
  try {
    const double total = to_seconds(Clock::now() - begin_);
    const std::string generation = streams_ ? describe_generation() : "";
    log_message(is_fault ? LogLevel::Warning : LogLevel::Info,
                fmt::format("{} {}{}{}{} total={:.3f}s", method_and_route_, status_,
                            error_code_.empty() ? "" : " error=", error_code_, generation, total));
  } catch (const std::exception&) {
    return;  // There is no memory left, for saying so either.
  }
}

void RequestLog::generates(std::shared_ptr<const Streams> streams, std::size_t prompt_tokens) {
  streams_ = std::move(streams);
  prompt_tokens_ = prompt_tokens;
}

void RequestLog::answers(unsigned status, std::string error_code) {
  status_ = status;
  error_code_ = std::move(error_code);
}

std::string RequestLog::describe_generation() {
  cancel_all(*streams_);
  const auto deadline = Clock::now() + kCountsPatience;
  std::set<std::string> endings;
  std::size_t cached = 0;
  std::size_t generated = 0;
  std::chrono::nanoseconds first_token{};
  std::chrono::nanoseconds decode{};
  bool has_all_counts = true;
  for (const Stream& stream : *streams_) {
    if (!stream.wait_for_result(
            std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()))) {
      endings.emplace(to_string(FinishReason::Cancelled));
      has_all_counts = false;
      continue;
    }
    try {
      const GenerationResult result = stream.result();
      endings.emplace(finish_reason_of(result));
      cached += result.stats.cached_tokens;
      generated += result.tokens.size();
      first_token = std::max(first_token, result.stats.time_to_first_token);
      decode = std::max(decode, result.stats.decode_time);
    } catch (const Error& error) {
      // A stream has had its status by now.
      if (error_code_.empty()) error_code_ = ApiError(error).code();
      has_all_counts = false;
    }
  }
  std::string text;
  if (streams_->size() > 1) text += fmt::format(" choices={}", streams_->size());
  if (!endings.empty()) text += " finish=" + join(std::vector(endings.begin(), endings.end()), ",");
  text += fmt::format(" prompt={}", prompt_tokens_);
  if (!has_all_counts) return text;
  return text + fmt::format(" cached={} generated={} first_token={:.3f}s decode={:.3f}s", cached,
                            generated, to_seconds(first_token), to_seconds(decode));
}

}  // namespace calrt::tools
