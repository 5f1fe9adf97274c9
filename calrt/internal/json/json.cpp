#include "json/json.h"

#include <cmath>

#include <nlohmann/json.hpp>

#include "files/input_file.h"
#include "json/json_parser.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

// Paths are searched for when a message needs one, so that reading a field allocates nothing.
std::optional<std::string> path_to(const Json* target, const Json& from) {
  if (&from == target) return "";
  if (!from.is_structured()) return std::nullopt;
  std::size_t index = 0;
  for (auto child = from.begin(); child != from.end(); ++child, ++index) {
    if (const auto rest = path_to(target, *child)) {
      return from.is_array() ? fmt::format("[{}]{}", index, *rest)
                             : fmt::format(".{}{}", printable(child.key().substr(0, 80)), *rest);
    }
  }
  return std::nullopt;
}

// Beyond 2^53 a double no longer says which whole number was written.
bool is_exact_whole_float(const Json& value) {
  if (!value.is_number_float()) return false;
  const auto number = value.get<double>();
  return number == std::floor(number) && std::abs(number) < 0x1p53;
}

std::string spelling_of(const Json& scalar) {
  const double number = scalar.is_number_float() ? scalar.get<double>() : 0;
  if (std::isfinite(number)) return dump_json(scalar);
  return std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
}

}  // namespace

struct JsonField::Tree {
  Json root;
  std::string source;
  ErrorCode blame;
};

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

JsonDocument JsonDocument::parse(std::string_view text, std::string source, ErrorCode blame,
                                 JsonDialect dialect) {
  Json root = parse_bounded_json(text, source, blame, dialect);
  JsonDocument document;
  document.tree_ =
      std::make_shared<JsonField::Tree>(JsonField::Tree{std::move(root), std::move(source), blame});
  return document;
}

JsonDocument JsonDocument::load(const std::filesystem::path& path, std::uint64_t max_bytes,
                                ErrorCode blame, JsonDialect dialect) {
  return parse(read_text_file(path, max_bytes, blame), path.string(), blame, dialect);
}

JsonField JsonDocument::root() const& { return {tree_.get(), &tree_->root}; }

bool JsonField::is_null() const { return value_->is_null(); }
bool JsonField::is_bool() const { return value_->is_boolean(); }
bool JsonField::is_number() const { return value_->is_number(); }
bool JsonField::is_string() const { return value_->is_string(); }
bool JsonField::is_array() const { return value_->is_array(); }
bool JsonField::is_object() const { return value_->is_object(); }

bool JsonField::as_bool() const {
  if (!is_bool()) fail_expecting("true or false");
  return value_->get<bool>();
}

double JsonField::as_number() const {
  if (!is_number()) fail_expecting("a number");
  if (!std::isfinite(value_->get<double>())) fail_expecting("a finite number");
  return value_->get<double>();
}

std::int64_t JsonField::as_int64() const {
  if (value_->is_number_unsigned()) {
    return static_cast<std::int64_t>(as_uint64(0, std::numeric_limits<std::int64_t>::max()));
  }
  if (!value_->is_number_integer() && !is_exact_whole_float(*value_))
    fail_expecting("a whole number");
  return value_->get<std::int64_t>();
}

std::uint64_t JsonField::as_uint64(std::uint64_t min, std::uint64_t max) const {
  if (value_->is_number_unsigned() ||
      (is_exact_whole_float(*value_) && value_->get<double>() >= 0)) {
    const auto number = value_->get<std::uint64_t>();
    if (number >= min && number <= max) return number;
  }
  fail_expecting(fmt::format("a whole number from {} to {}", min, max));
}

std::uint32_t JsonField::as_uint32(std::uint32_t min, std::uint32_t max) const {
  return static_cast<std::uint32_t>(as_uint64(min, max));
}

const std::string& JsonField::as_string() const {
  if (!is_string()) fail_expecting("a string");
  return value_->get_ref<const std::string&>();
}

std::vector<JsonField> JsonField::elements() const {
  if (!is_array()) fail_expecting("a list");
  std::vector<JsonField> fields;
  fields.reserve(value_->size());
  for (const Json& element : *value_) fields.push_back({tree_, &element});
  return fields;
}

std::vector<std::pair<std::string_view, JsonField>> JsonField::members() const {
  if (!is_object()) fail_expecting("an object");
  std::vector<std::pair<std::string_view, JsonField>> fields;
  fields.reserve(value_->size());
  for (const auto& [key, member] : value_->get_ref<const Json::object_t&>()) {
    fields.emplace_back(key, JsonField(tree_, &member));
  }
  return fields;
}

std::optional<JsonField> JsonField::find(std::string_view key) const {
  if (!is_object()) fail_expecting("an object");
  for (const auto& [name, member] : value_->get_ref<const Json::object_t&>()) {
    if (name == key && !member.is_null()) return JsonField(tree_, &member);
  }
  return std::nullopt;
}

JsonField JsonField::at(std::string_view key) const {
  const auto field = find(key);
  if (!field) fail(fmt::format("the field {} is missing", quote(key)));
  return *field;
}

std::string JsonField::path() const {
  const std::string path = path_to(value_, tree_->root).value_or("");
  return path.starts_with('.') ? path.substr(1) : path;
}

void JsonField::fail(std::string_view problem, std::optional<ErrorCode> code) const {
  const std::string where = path();
  calrt::fail(code.value_or(tree_->blame), "{}: {}{}{}", tree_->source, where,
              where.empty() ? "" : ": ", problem);
}

void JsonField::fail_expecting(std::string_view expected) const {
  const std::string found = is_array()    ? "a list"
                            : is_object() ? "an object"
                            : is_string() ? "the string " + quote(as_string())
                                          : spelling_of(*value_);
  fail(fmt::format("expected {}, found {}", expected, found));
}

}  // namespace calrt
