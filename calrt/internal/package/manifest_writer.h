#pragma once

#include <string>

#include "calrt/calbin.h"
#include "files/output_file.h"

namespace calrt {

/// Writes both kinds of manifest below `package.root`, in the vendor compiler's spelling, and a
/// calrt.json if there are settings. load_calbin() reads the same values back. Payloads are the
/// caller's to write.
/// InvalidArgument, with nothing written, for a name that a manifest cannot hold.
void write_manifests(const Calbin& package, Outlast outlast = Outlast::PowerLoss);

/// The text of a calrt.json.
std::string format_settings(const Settings& settings);

}  // namespace calrt
