#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.h"
#include "serve/openai/api_error.h"

namespace calrt::tools {

/// The top-level fields of a request. It remembers which were read, so that none goes unheeded.
class RequestFields {
 public:
  explicit RequestFields(JsonField root) : root_(root) {}

  /// Calls `reader` with the field, unless that is absent or null. An Error from it becomes an
  /// ApiError that names the field.
  template <typename Reader>
  void read(std::string_view name, Reader reader) {
    const auto field = root_.find(name);
    if (!field) return;
    read_.push_back(name);
    try {
      reader(*field);
    } catch (const Error& error) {
      throw ApiError(error, std::string(name));
    }
  }

  /// The same for a field that must be there.
  template <typename Reader>
  void require(std::string_view name, Reader reader) {
    if (!root_.find(name)) refuse_missing(name);
    read(name, reader);
  }

  void read_flag(std::string_view name, bool& target);
  void read_real(std::string_view name, float& target, double min, double max);

  /// Refuses any field that was not read, unless leaving it out would give the same result.
  void refuse_the_rest() const;

 private:
  [[noreturn]] static void refuse_missing(std::string_view name);

  JsonField root_;
  std::vector<std::string_view> read_;
};

/// A number from `min` to `max`.
float real_between(const JsonField& field, double min, double max);

}  // namespace calrt::tools
