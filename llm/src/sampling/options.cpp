#include <cmath>
#include <limits>

#include "calrt/llm/sampler.h"
#include "support/fail.h"

namespace calrt {
namespace {

void require_option(bool holds, std::string_view name, float value, std::string_view range) {
  if (!holds) fail(ErrorCode::InvalidArgument, "{} is {}; it must be {}", name, value, range);
}

void require_fraction(std::string_view name, float value) {
  require_option(value >= 0 && value <= 1, name, value, "from 0 to 1");
}

void require_finite(std::string_view name, float value) {
  require_option(std::isfinite(value), name, value, "a finite number");
}

}  // namespace

void validate(const SamplingOptions& options) {
  require_finite("temperature", options.temperature);
  require_option(options.temperature >= 0, "temperature", options.temperature, "0 or more");
  require_fraction("top_p", options.top_p);
  require_fraction("min_p", options.min_p);
  require_finite("repetition_penalty", options.repetition_penalty);
  require_option(options.repetition_penalty > 0, "repetition_penalty", options.repetition_penalty,
                 "above 0, and 1 for no penalty");
  require_finite("presence_penalty", options.presence_penalty);
  require_finite("frequency_penalty", options.frequency_penalty);
  for (const LogitBias& entry : options.logit_bias) {
    if (!(entry.bias < std::numeric_limits<float>::infinity())) {
      fail(ErrorCode::InvalidArgument,
           "logit_bias of token {} is {}; it must be a finite number or minus infinity",
           entry.token, entry.bias);
    }
  }
  if (options.logprobs.value_or(0) > kMaxLogprobs) {
    fail(ErrorCode::InvalidArgument, "logprobs is {}; it must be at most {}", *options.logprobs,
         kMaxLogprobs);
  }
}

}  // namespace calrt
