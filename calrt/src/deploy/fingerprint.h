#pragma once

#include <functional>
#include <span>
#include <string>

#include "calrt/calbin.h"

namespace calrt {

/// A hash of the manifests and of each payload file's size, inode and change time, or its content.
std::string fingerprint_package(const Calbin& package, bool by_content);

using ByteSink = std::function<void(std::span<const std::byte>)>;

/// A hash of the content of the manifests and the programs, and of the weights as `read_weights`
/// passes them on, so that whoever has to read them anyway does so only once.
std::string digest_package(const Calbin& package,
                           const std::function<void(const ByteSink&)>& read_weights);

}  // namespace calrt
