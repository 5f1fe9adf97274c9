#pragma once

#include "calrt/calrt.h"
#include "calrt/llm/model_text.h"

namespace calrt::tools {

GenerationRequest read_request(const calrt_request* given, const ModelText& model,
                               std::uint32_t context_length);

/// All but the seed and the bias, which a model's files never give.
calrt_sampling to_c_sampling(const SamplingOptions& options);

}  // namespace calrt::tools
