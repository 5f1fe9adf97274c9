#pragma once

#include "memory/cache_line.h"

namespace calrt {

/// What the kernels read and write fastest.
using Floats = AlignedVector<float>;

}  // namespace calrt
