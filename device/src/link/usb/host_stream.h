#pragma once

#include <memory>

#include "link/byte_stream.h"
#include "link/usb/discovery.h"

namespace calrt {

/// Claims the interface and begins a session on it. Fails as a Connector does.
std::unique_ptr<ByteStream> open_usb_stream(const UsbLink& link);

}  // namespace calrt
