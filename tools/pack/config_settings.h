#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "json/json.h"

namespace calrt::tools {

/// Objects of a config.json that stand in for each other: the first that has a key gives it.
class ConfigSettings {
 public:
  /// A key that none has is missed in the first.
  explicit ConfigSettings(const std::vector<std::optional<JsonField>>& objects);

  std::optional<JsonField> find(std::string_view key) const;
  JsonField at(std::string_view key) const;
  /// Whether the key is null where it first stands, which is not the same as absent.
  bool is_null(std::string_view key) const;

  bool is_set(std::string_view key) const;
  /// Without `otherwise` the key must be there. A count may be 0, a size or a factor may not.
  std::uint32_t size(std::string_view key, std::optional<std::uint32_t> otherwise = {}) const;
  std::uint32_t count(std::string_view key) const;
  double factor(std::string_view key, std::optional<double> otherwise = {}) const;
  double real(std::string_view key, double otherwise) const;

 private:
  std::vector<JsonField> objects_;
};

/// Throws Unsupported.
[[noreturn]] void refuse_setting(const JsonField& field, std::string_view what);

}  // namespace calrt::tools
