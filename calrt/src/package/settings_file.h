#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/settings.h"

// Reading calrt.json. format_settings() in package/manifest_writer.h is the other direction.
namespace calrt {

struct SettingsFile {
  Settings settings;
  std::vector<std::string> unknown_keys;
};

/// `source` names the text in messages.
SettingsFile parse_settings(std::string_view text, std::string source);

/// Every key, "version" included.
std::vector<std::string> settings_keys();

}  // namespace calrt
