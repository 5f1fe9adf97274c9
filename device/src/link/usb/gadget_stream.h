#pragma once

#include <memory>

#include "files/descriptor.h"
#include "link/byte_stream.h"

namespace calrt {

/// One session over a FunctionFS function's endpoint files, which must outlive it and be open
/// without blocking. DeviceLost unless the host has enabled them.
std::unique_ptr<ByteStream> open_gadget_stream(const Descriptor& from_host,
                                               const Descriptor& to_host);

}  // namespace calrt
