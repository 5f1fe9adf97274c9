#pragma once

#include <optional>
#include <string_view>

#include "json/json.h"

namespace calrt {

/// What a URI's fragment, such as "#/$defs/Unit", points to below `start`, if anything.
std::optional<JsonField> follow_pointer(const JsonField& start, std::string_view fragment);

}  // namespace calrt
