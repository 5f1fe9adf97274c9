#pragma once

#include <string>

#include "calrt/calbin.h"

namespace calrt {

/// A hash of the manifests and of each payload file's size, inode and change time, or its content.
std::string fingerprint_package(const Calbin& package, bool by_content);

}  // namespace calrt
