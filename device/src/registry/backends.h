#pragma once

#include "calrt/device/registry.h"
#include "status/status.h"

// Each back end's entry in the registry, defined beside its device.
namespace calrt {

Backend fake_backend();
Backend reference_backend();
Backend usb_backend();
Backend socket_backend();
Backend dort_backend();
Backend plugin_backend();
Backend replay_backend();

/// An option that is on or off. Usage for another value.
bool uri_switch(const DeviceUri& uri, std::string_view option, bool otherwise);

DeviceReport report_on_socket(const DeviceUri& uri);
DeviceReport report_on_usb(const DeviceUri& uri);
DeviceReport report_on_dort(const DeviceUri& uri);

}  // namespace calrt
