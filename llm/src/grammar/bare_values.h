#pragma once

#include <string_view>
#include <vector>

#include "json/json.h"
#include "text/reply/offered_tools.h"

namespace calrt {

/// A tagged parameter's string has no quotes, so the reader of calls may take it for the JSON that
/// it spells. This asks that reader what it would do.
class BareValues {
 public:
  explicit BareValues(const Json& parameters);

  /// Whether all that a parameter's rewritten `alternatives` can write is read as a valid value.
  /// In doubt, false.
  bool are_read_as_valid(std::string_view key, const std::vector<const Json*>& alternatives) const;

 private:
  bool is_json(std::string_view key, std::string_view text) const;

  OfferedTools tool_;
};

}  // namespace calrt
