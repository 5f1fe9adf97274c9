#pragma once

#include <cstdint>
#include <string>

#include "calrt/calbin.h"

namespace calrt {

/// What stands for a payload file. Either time comes with its size and inode.
enum class FileMark : std::uint8_t { ChangeTime, WriteTime, Content };

/// A hash of the manifests and of each payload file's mark.
std::string fingerprint_package(const Calbin& package, FileMark mark);

/// A hash of the content of the manifests, the programs and the weights. Unlike a fingerprint, it
/// stops as WeightSource::read() does.
std::string digest_package(const Calbin& package);

}  // namespace calrt
