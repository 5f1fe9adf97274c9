/* A plugin of a later ABI version or, with another ENTRY, a library that is no plugin. */
#include "calrt/device/plugin.h"

__attribute__((visibility("default"))) const calrt_plugin* ENTRY(void) {
  static const calrt_plugin table = {.struct_size = sizeof table,
                                     .abi_version = CALRT_PLUGIN_ABI_VERSION + 1};
  return &table;
}
