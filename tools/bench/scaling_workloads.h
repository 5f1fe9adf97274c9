#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>

#include "calrt/llm/tokenizer.h"

// The workloads of the scaling suite. Each prepares an input of some size, and returns the work on
// it that is to be measured.
namespace calrt::tools {

struct ScaledInput {
  std::size_t size;
  std::filesystem::path folder;  ///< Empty, and for this input alone.
  Tokenizer tokenizer;           ///< A real model's.
};

using ScaledWork = std::function<void()>;

ScaledWork prompt_work(const ScaledInput& input);
ScaledWork manifest_work(const ScaledInput& input);
ScaledWork text_work(const ScaledInput& input);
ScaledWork penalties_work(const ScaledInput& input);
ScaledWork schema_work(const ScaledInput& input);
ScaledWork constrained_work(const ScaledInput& input);
ScaledWork calls_work(const ScaledInput& input);
ScaledWork argument_work(const ScaledInput& input);
ScaledWork chat_work(const ScaledInput& input);
ScaledWork truncation_work(const ScaledInput& input);
ScaledWork scoring_work(const ScaledInput& input);
ScaledWork perplexity_work(const ScaledInput& input);
ScaledWork npy_work(const ScaledInput& input);
ScaledWork comparison_work(const ScaledInput& input);
ScaledWork gguf_work(const ScaledInput& input);

}  // namespace calrt::tools
