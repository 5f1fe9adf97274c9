#pragma once

#include <string_view>

#include "calrt/calbin.h"

namespace calrt {

/// Writes both kinds of manifest below `package.root`, in the vendor compiler's spelling, and a
/// calrt.json if there are settings. load_calbin() reads the same values back. Payloads are the
/// caller's to write.
void write_manifests(const Calbin& package);

}  // namespace calrt
