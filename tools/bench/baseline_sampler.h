#pragma once

#include <functional>
#include <string>

#include "calrt/llm/sampler.h"

namespace calrt::tools {

/// Whether the baseline is llama.cpp's sampler. If not, it is a plain scalar one.
bool baseline_is_llama_cpp();

/// Its instruction sets, as it prints them; empty for the plain one.
std::string baseline_sampler_build();

/// The baseline with the temperature, top-k, top-p and min-p of `options`, for bf16 logits that
/// fill whole tiles. As any caller of llama.cpp must, each call gathers and widens the row into an
/// array of candidates.
std::function<Token(const LogitsView&)> make_baseline_sampler(const SamplingOptions& options);

}  // namespace calrt::tools
