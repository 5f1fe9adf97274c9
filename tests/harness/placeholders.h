#pragma once

#include "calrt/calbin.h"

namespace calrt::test {

/// Writes a placeholder for each payload file that the package names and lacks: weight files of the
/// right size, images with the ELF magic bytes, and streams. Use it on a Scratch copy.
void add_placeholder_payloads(const Calbin& package);

}  // namespace calrt::test
