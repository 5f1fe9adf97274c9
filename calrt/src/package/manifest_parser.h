#pragma once

#include <string_view>

#include "calrt/calbin.h"

// Each takes text with "\n" line ends, and `source` to name it in messages. None touches a file.
namespace calrt {

/// A package with all that its model manifest says.
Calbin parse_model_manifest(std::string_view text, std::string_view source);

/// A submodel with all that its manifest says, which leaves out its name.
Submodel parse_submodel_manifest(std::string_view text, std::string_view source);

}  // namespace calrt
