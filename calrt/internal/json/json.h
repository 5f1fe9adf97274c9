#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "calrt/error.h"

// Reading needs only this header. Include <nlohmann/json.hpp> to build a value.
namespace calrt {

/// The project's one JSON type. Objects keep their order, so looking a key up is linear.
using Json = nlohmann::ordered_json;

inline constexpr std::size_t kMaxJsonDepth = 64;
/// Bounds a document's memory: a value takes far more room parsed than written.
inline constexpr std::size_t kMaxJsonValues = 4'000'000;

/// Valid UTF-8 even where the strings are not. A negative indent gives one line.
std::string dump_json(const Json& value, int indent = -1);

/// Python's json module also writes NaN, Infinity and -Infinity, so a model's files may have them.
enum class JsonDialect : std::uint8_t { Strict, Python };

class JsonDocument;

/// A value inside a JsonDocument, which must outlive it. A read of the wrong type throws an Error
/// that names the source and the field, such as "calrt.json: vocabulary_size".
class JsonField {
 public:
  bool is_null() const;
  bool is_bool() const;
  bool is_number() const;
  bool is_string() const;
  bool is_array() const;
  bool is_object() const;

  bool as_bool() const;
  /// Finite.
  double as_number() const;
  /// Whole numbers, also where they are written as 4.0.
  std::int64_t as_int64() const;
  std::uint64_t as_uint64(std::uint64_t min = 0,
                          std::uint64_t max = std::numeric_limits<std::uint64_t>::max()) const;
  std::uint32_t as_uint32(std::uint32_t min = 0,
                          std::uint32_t max = std::numeric_limits<std::uint32_t>::max()) const;
  const std::string& as_string() const;
  std::vector<JsonField> elements() const;
  std::vector<std::pair<std::string_view, JsonField>> members() const;

  /// A member of this object; empty if it is absent or null.
  std::optional<JsonField> find(std::string_view key) const;
  /// A member that must be there.
  JsonField at(std::string_view key) const;

  const Json& value() const { return *value_; }
  /// Where the field is in its document, such as "messages[2].role"; empty for the root.
  std::string path() const;

  /// Throws "SOURCE: PATH: `problem`", with the document's error code unless one is given.
  [[noreturn]] void fail(std::string_view problem, std::optional<ErrorCode> code = {}) const;

 private:
  friend class JsonDocument;
  struct Tree;
  JsonField(const Tree* tree, const Json* value) : tree_(tree), value_(value) {}
  [[noreturn]] void fail_expecting(std::string_view expected) const;

  const Tree* tree_;
  const Json* value_;
};

/// Parsed JSON, read in linear time and within the limits above. Of duplicate keys the last counts.
class JsonDocument {
 public:
  /// `source` names the text in messages. Errors have the code `blame`, or LimitExceeded.
  static JsonDocument parse(std::string_view text, std::string source,
                            ErrorCode blame = ErrorCode::BadInput,
                            JsonDialect dialect = JsonDialect::Strict);
  /// Reads the file as read_text_file() does.
  static JsonDocument load(const std::filesystem::path& path, std::uint64_t max_bytes,
                           ErrorCode blame = ErrorCode::BadInput,
                           JsonDialect dialect = JsonDialect::Strict);

  JsonField root() const&;
  JsonField root() const&& = delete;

 private:
  std::shared_ptr<const JsonField::Tree> tree_;
};

}  // namespace calrt
