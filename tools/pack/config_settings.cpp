#include "pack/config_settings.h"

#include <fmt/format.h>

namespace calrt::tools {

ConfigSettings::ConfigSettings(const std::vector<std::optional<JsonField>>& objects) {
  for (const auto& object : objects) {
    if (object) objects_.push_back(*object);
  }
}

std::optional<JsonField> ConfigSettings::find(std::string_view key) const {
  for (const JsonField& object : objects_) {
    if (auto field = object.find(key)) return field;
  }
  return std::nullopt;
}

JsonField ConfigSettings::at(std::string_view key) const {
  const auto field = find(key);
  return field ? *field : objects_.at(0).at(key);
}

bool ConfigSettings::is_null(std::string_view key) const {
  for (const JsonField& object : objects_) {
    for (const auto& [name, field] : object.members()) {
      if (name == key) return field.is_null();
    }
  }
  return false;
}

bool ConfigSettings::is_set(std::string_view key) const {
  const auto field = find(key);
  return field && field->as_bool();
}

std::uint32_t ConfigSettings::size(std::string_view key,
                                   std::optional<std::uint32_t> otherwise) const {
  return otherwise && !find(key) ? *otherwise : at(key).as_uint32(1);
}

std::uint32_t ConfigSettings::count(std::string_view key) const {
  return find(key) ? at(key).as_uint32() : 0;
}

double ConfigSettings::factor(std::string_view key, std::optional<double> otherwise) const {
  if (otherwise && !find(key)) return *otherwise;
  const double value = at(key).as_number();
  if (value < 1e-12 || value > 1e12) at(key).fail("must be from 1e-12 to 1e12");
  return value;
}

double ConfigSettings::real(std::string_view key, double otherwise) const {
  return find(key) ? at(key).as_number() : otherwise;
}

void refuse_setting(const JsonField& field, std::string_view what) {
  field.fail(fmt::format("{} is not supported; choose a model without it", what),
             ErrorCode::Unsupported);
}

}  // namespace calrt::tools
