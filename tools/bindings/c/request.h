#pragma once

#include <cstddef>

#include "calrt/calrt.h"
#include "request/request_reader.h"

namespace calrt::tools {

/// Whether the caller was compiled before requests had options, and replies had parts.
inline bool predates_options(const calrt_request& request) {
  return request.struct_size <= offsetof(calrt_request, options);
}

/// `turn` says whether the prompt must fit, and where a chat's rendering goes.
GenerationRequest read_request(const calrt_request* given, const RequestReader& reader,
                               ChatTurn turn = {});

/// All but the seed and the bias, which a model's files never give.
calrt_sampling to_c_sampling(const SamplingOptions& options);

}  // namespace calrt::tools
