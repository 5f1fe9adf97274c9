#pragma once

#include "calrt/calrt.h"
#include "request/request_reader.h"

namespace calrt::tools {

/// `turn` says whether the prompt must fit, and where a chat's rendering goes.
GenerationRequest read_request(const calrt_request* given, const RequestReader& reader,
                               ChatTurn turn = {});

/// All but the seed and the bias, which a model's files never give.
calrt_sampling to_c_sampling(const SamplingOptions& options);

}  // namespace calrt::tools
