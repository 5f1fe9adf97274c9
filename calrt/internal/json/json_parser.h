#pragma once

#include <string_view>

#include "json/json.h"

namespace calrt {

/// The parser behind JsonDocument.
Json parse_bounded_json(std::string_view text, std::string_view source, ErrorCode blame,
                        JsonDialect dialect);

/// Strict JSON, in which an integer beyond 64 bits becomes a binary value that holds its digits.
Json parse_keeping_long_integers(std::string_view text, std::string_view source);

}  // namespace calrt
