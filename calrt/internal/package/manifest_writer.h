#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "calrt/calbin.h"
#include "files/output_file.h"

namespace calrt {

/// A graph's programs, named as the vendor's compiler names them.
std::vector<Program> placeholder_programs(std::uint32_t chips);

/// Writes both kinds of manifest below `package.root`, in the vendor compiler's spelling, and a
/// calrt.json if there are settings. load_calbin() reads the same values back. Payloads are the
/// caller's to write.
/// InvalidArgument, with nothing written, for a name that a manifest cannot hold.
void write_manifests(const Calbin& package, Outlast outlast = Outlast::PowerLoss);

/// The text of a calrt.json.
std::string format_settings(const Settings& settings);

}  // namespace calrt
