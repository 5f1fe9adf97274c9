#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "calrt/error.h"
#include "json/json.h"

namespace calrt {

/// An Error that is laid to one of a request's top-level fields.
class FieldError : public Error {
 public:
  enum class Kind : std::uint8_t { Invalid, Missing, Unknown };

  FieldError(const Error& error, std::string field, Kind kind = Kind::Invalid)
      : Error(error), field_(std::move(field)), kind_(kind) {}

  const std::string& field() const { return field_; }
  Kind kind() const { return kind_; }

 private:
  std::string field_;
  Kind kind_;
};

/// The top-level fields of a request. It remembers which were read, so that none goes unheeded.
class RequestFields {
 public:
  explicit RequestFields(JsonField root) : root_(root) {}

  /// Calls `reader` with the field, unless that is absent or null. An Error from it becomes a
  /// FieldError.
  template <typename Reader>
  void read(std::string_view name, Reader reader) {
    const auto field = root_.find(name);
    if (!field) return;
    read_.push_back(name);
    try {
      reader(*field);
    } catch (const Error& error) {
      throw FieldError(error, std::string(name));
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

}  // namespace calrt
