#include "registry/backends.h"

namespace calrt {

DeviceRegistry DeviceRegistry::builtin() {
  DeviceRegistry registry;
  for (const auto make : {fake_backend, reference_backend, usb_backend, socket_backend,
                          dort_backend, plugin_backend, replay_backend}) {
    registry.add(make());
  }
  return registry;
}

}  // namespace calrt
