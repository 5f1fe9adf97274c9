#pragma once

#include <string_view>
#include <vector>

#include "calrt/data_type.h"

namespace calrt::tools {

/// Ids as people type or paste them: "1,2,3", "1, 2, 3", "[1,2,3]" or "1 2 3". Usage otherwise.
std::vector<Token> parse_token_list(std::string_view text);

}  // namespace calrt::tools
