#pragma once

#include <string_view>

#include "json/json.h"

namespace calrt {

/// The parser behind JsonDocument.
Json parse_bounded_json(std::string_view text, std::string_view source, ErrorCode blame, JsonDialect dialect);

}  // namespace calrt
