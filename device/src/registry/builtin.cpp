#include "calrt/device/registry.h"

namespace calrt {

DeviceRegistry DeviceRegistry::builtin() {
  DeviceRegistry registry;
  return registry;
}

}  // namespace calrt
