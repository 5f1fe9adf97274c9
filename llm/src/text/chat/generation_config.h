#pragma once

#include "calrt/llm/generation.h"
#include "json/json.h"

// What a generation_config.json asks for.
namespace calrt {

SamplingOptions read_sampling(const JsonField& config);

TokenSuppression read_suppression(const JsonField& config);

/// Logs the keys that are not read and would make `transformers` give another result.
void warn_of_ignored_keys(const JsonField& config);

}  // namespace calrt
