#include <algorithm>

#include "calrt/device/registry.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

std::vector<std::string> split_options(std::string_view text) {
  std::vector<std::string> options(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != ',') {
      options.back() += text[i];
    } else if (text.substr(i).starts_with(",,")) {
      options.back() += text[i++];
    } else {
      options.emplace_back();
    }
  }
  return options;
}

template <typename Number>
Number in_range(const DeviceUri& uri, std::string_view option, std::optional<Number> value,
                Number min, Number max) {
  if (!value || *value < min || *value > max) {
    fail(ErrorCode::Usage, "device {}: the option {} takes a number from {} to {}, not {}",
         quote(uri.name), option, min, max, quote(*uri.text(option)));
  }
  return *value;
}

}  // namespace

DeviceUri DeviceUri::parse(std::string_view text) {
  const std::size_t colon = text.find(':');
  DeviceUri uri{.name = std::string(trim(text.substr(0, colon)))};
  if (uri.name.empty()) {
    fail(ErrorCode::Usage, "the device {} has no name; write NAME[:option=value,...]", quote(text));
  }
  if (colon == std::string_view::npos) return uri;
  for (const std::string& whole : split_options(text.substr(colon + 1))) {
    const std::string_view option = trim(whole);
    if (option.empty()) continue;
    const std::size_t equals = option.find('=');
    if (equals == 0 || equals == std::string_view::npos) {
      fail(ErrorCode::Usage,
           "device {}: {} is not option=value; write a comma inside a value twice", quote(uri.name),
           quote(option));
    }
    const std::string_view key = trim(option.substr(0, equals));
    if (!uri.options.emplace(key, trim(option.substr(equals + 1))).second) {
      fail(ErrorCode::Usage, "device {}: the option {} is given twice", quote(uri.name),
           quote(key));
    }
  }
  return uri;
}

void DeviceUri::allow_only(std::initializer_list<std::string_view> known) const {
  for (const auto& [option, value] : options) {
    if (std::ranges::count(known, option) > 0) continue;
    const std::vector<std::string> names(known.begin(), known.end());
    fail(ErrorCode::Usage, "device {} has no option {}; it takes {}", quote(name), quote(option),
         names.empty() ? "none" : join(names));
  }
}

std::optional<std::string> DeviceUri::text(std::string_view option) const {
  const auto found = options.find(option);
  if (found == options.end()) return std::nullopt;
  return found->second;
}

std::string DeviceUri::required_text(std::string_view option) const {
  std::string value = text(option).value_or("");
  if (value.empty()) {
    fail(ErrorCode::Usage, "device {} needs the option {}; write {}:{}=...", quote(name), option,
         name, option);
  }
  return value;
}

std::optional<std::uint64_t> DeviceUri::integer(std::string_view option, std::uint64_t min,
                                                std::uint64_t max) const {
  const auto value = text(option);
  if (!value) return std::nullopt;
  return in_range(*this, option, parse_unsigned(*value), min, max);
}

std::optional<double> DeviceUri::number(std::string_view option, double min, double max) const {
  const auto value = text(option);
  if (!value) return std::nullopt;
  return in_range(*this, option, parse_real(*value), min, max);
}

bool uri_switch(const DeviceUri& uri, std::string_view option, bool otherwise) {
  const auto given = uri.text(option);
  if (!given) return otherwise;
  const std::string value = to_lower(*given);
  if (value == "on" || value == "true" || value == "1") return true;
  if (value == "off" || value == "false" || value == "0") return false;
  fail(ErrorCode::Usage, "device {}: the option {} takes on or off, not {}", quote(uri.name),
       option, quote(*given));
}

}  // namespace calrt
