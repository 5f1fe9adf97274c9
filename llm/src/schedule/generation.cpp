#include "calrt/llm/generation.h"

#include <algorithm>

#include "support/seconds.h"

namespace calrt {
namespace {

double per_second(std::uint32_t count, std::chrono::nanoseconds time) {
  return time.count() > 0 ? count / to_seconds(time) : 0;
}

std::uint32_t tokens_after_first(const GenerationStats& stats) {
  return std::max(stats.sampled_tokens, 1U) - 1;
}

}  // namespace

std::string_view to_string(FinishReason reason) {
  switch (reason) {
    case FinishReason::Stop:
      return "stop";
    case FinishReason::Length:
      return "length";
    case FinishReason::Cancelled:
      break;
  }
  return "cancelled";
}

double GenerationStats::prefill_tokens_per_second() const {
  return per_second(prompt_tokens - cached_tokens, time_to_first_token);
}

double GenerationStats::decode_tokens_per_second() const {
  return per_second(tokens_after_first(*this), decode_time);
}

double GenerationStats::tokens_per_decode_job() const {
  return decode_jobs > 0 ? tokens_after_first(*this) / static_cast<double>(decode_jobs) : 0;
}

std::chrono::nanoseconds GenerationStats::host_time() const {
  return std::max(time_to_first_token + decode_time - device_time, std::chrono::nanoseconds{});
}

}  // namespace calrt
