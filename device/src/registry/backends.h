#pragma once

#include "calrt/device/registry.h"

// Each back end's entry in the registry, defined beside its device.
namespace calrt {

Backend fake_backend();
Backend reference_backend();
Backend usb_backend();
Backend socket_backend();
Backend dort_backend();
Backend plugin_backend();
Backend replay_backend();

}  // namespace calrt
