#pragma once

#include <memory>

#include "link/byte_stream.h"
#include "support/descriptor.h"

namespace calrt {

/// One session over a FunctionFS function's endpoint files, which must outlive it and be open
/// without blocking. DeviceLost unless the host has enabled them.
std::unique_ptr<ByteStream> open_gadget_stream(const Descriptor& from_host,
                                               const Descriptor& to_host);

}  // namespace calrt
