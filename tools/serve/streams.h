#pragma once

#include <algorithm>
#include <vector>

#include "calrt/llm/engine.h"

namespace calrt::tools {

/// One for each choice of a request.
using Streams = std::vector<Stream>;

/// Last first, so that no queued choice takes the row of one that has just left.
inline void cancel_all(const Streams& streams) {
  std::for_each(streams.rbegin(), streams.rend(), [](const Stream& stream) { stream.cancel(); });
}

}  // namespace calrt::tools
