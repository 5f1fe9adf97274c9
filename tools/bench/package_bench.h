#pragma once

#include <memory>
#include <optional>

#include "bench/result.h"
#include "calrt/llm/executor.h"

namespace calrt::tools {

struct PackageWork {
  /// A language model's prompt. By default it is 128 tokens, or half the context if that is less.
  std::optional<std::uint32_t> prompt_tokens;
  /// Timed decode jobs, as far as the context allows, or jobs on each graph of another package.
  std::uint32_t jobs = 100;
};

/// Deploys a package and measures it, as a language model if it has a plan.
BenchResults measure_package(Calbin package, std::shared_ptr<DeviceIo> device,
                             const ExecutorOptions& options, const PackageWork& work);

}  // namespace calrt::tools
