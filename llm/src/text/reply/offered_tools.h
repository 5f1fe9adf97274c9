#pragma once

#include <optional>
#include <string_view>

#include "json/json.h"

namespace calrt {

/// A request's tool definitions, as far as reading a call needs them. It is cheap to copy.
class OfferedTools {
 public:
  /// BadInput unless `json` is a JSON array. A definition that makes no sense is passed over.
  explicit OfferedTools(std::string_view json);

  bool offers(std::string_view name) const { return find(name).has_value(); }

  /// Whether a value that was written without quotes stands for the JSON that it spells, and not
  /// for a string. The parameter's schema decides; where that names no type, JSON wins.
  bool takes_as_json(std::string_view tool, std::string_view parameter,
                     std::string_view text) const;

 private:
  std::optional<JsonField> find(std::string_view name) const;

  JsonDocument document_;
};

}  // namespace calrt
