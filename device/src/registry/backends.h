#pragma once

#include "calrt/device/registry.h"
#include "calrt/device/status.h"

// Each back end's entry in the registry, defined beside its device.
namespace calrt {

Backend fake_backend();
Backend reference_backend();
Backend usb_backend();
Backend socket_backend();
Backend dort_backend();
Backend plugin_backend();
Backend replay_backend();

DeviceReport report_on_socket(const DeviceUri& uri);
DeviceReport report_on_usb(const DeviceUri& uri);
DeviceReport report_on_dort(const DeviceUri& uri);

}  // namespace calrt
