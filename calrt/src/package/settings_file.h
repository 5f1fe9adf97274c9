#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/settings.h"

// calrt.json, to and from text.
namespace calrt {

struct SettingsFile {
  Settings settings;
  std::vector<std::string> unknown_keys;
};

/// `source` names the text in messages.
SettingsFile parse_settings(std::string_view text, std::string source);

std::string format_settings(const Settings& settings);

/// Every key, "version" included.
std::vector<std::string> settings_keys();

}  // namespace calrt
