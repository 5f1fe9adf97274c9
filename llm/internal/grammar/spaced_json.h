#pragma once

#include <string>

#include "json/json.h"

namespace calrt {

/// With the white space of a constraint's JSON: a space after each comma and colon.
inline std::string dump_spaced_json(const Json& value) {
  std::string spaced;
  bool in_string = false;
  bool is_escaped = false;
  for (const char c : dump_json(value)) {
    spaced += c;
    if (!in_string && (c == ',' || c == ':')) spaced += ' ';
    in_string ^= c == '"' && !is_escaped;
    is_escaped = c == '\\' && !is_escaped;
  }
  return spaced;
}

}  // namespace calrt
