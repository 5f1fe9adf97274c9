#pragma once

#include "calrt/device_io.h"
#include "link/byte_stream.h"

namespace calrt {

/// Serves one client until it leaves or breaks the protocol. Errors go to the client or the log.
void serve_session(DeviceIo& device, ByteStream& stream);

}  // namespace calrt
