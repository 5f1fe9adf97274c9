#include "pack/gguf_settings.h"

#include <cmath>
#include <limits>

namespace calrt::tools {

bool GgufSettings::is_array(const std::string& key) const {
  return has(key) && std::holds_alternative<GgufFile::Numbers>(file_.metadata.at(prefix_ + key));
}

std::uint32_t GgufSettings::size(const std::string& key,
                                 std::optional<std::uint32_t> otherwise) const {
  if (const auto value = file_.integer(prefix_ + key)) return *value;
  if (!otherwise) reject(key, "is missing");
  return *otherwise;
}

std::uint32_t GgufSettings::size_in_layer(const std::string& key, std::size_t layer,
                                          std::optional<std::uint32_t> otherwise) const {
  if (!is_array(key)) return size(key, otherwise);
  const auto values = file_.numbers(prefix_ + key);
  const double value = values.size() == size("block_count") ? values[layer] : -1;
  if (value != std::floor(value) || value < 0 || value > UINT32_MAX) {
    reject(key, "must have one whole number for each layer");
  }
  return static_cast<std::uint32_t>(value);
}

float GgufSettings::real(const std::string& key, std::optional<float> otherwise) const {
  if (const auto value = file_.real(prefix_ + key)) {
    if (std::isnan(*value) || std::abs(*value) > std::numeric_limits<float>::max()) {
      reject(key, "must be finite");
    }
    return static_cast<float>(*value);
  }
  if (!otherwise) reject(key, "is missing");
  return *otherwise;
}

float GgufSettings::factor(const std::string& key, std::optional<float> otherwise) const {
  const float value = real(key, otherwise);
  if (value == 0 && otherwise) return *otherwise;
  if (value <= 0) reject(key, "must be above 0");
  return value;
}

void GgufSettings::refuse(const std::string& key, const std::string& what) const {
  file_.refuse(prefix_ + key, what + " is not supported; choose a model without it",
               ErrorCode::Unsupported);
}

void GgufSettings::reject(const std::string& key, const std::string& problem) const {
  file_.refuse(prefix_ + key, problem + "; convert the model again");
}

}  // namespace calrt::tools
