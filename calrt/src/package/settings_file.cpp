#include "package/settings_file.h"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "calrt/logits_layout.h"
#include "json/json.h"
#include "package/manifest_writer.h"
#include "package/view_rules.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint32_t kSettingsVersion = 1;
constexpr std::size_t kMaxViews = 1024;

template <typename AnySettings, typename Visit>
void for_each_setting(AnySettings& settings, Visit visit) {
  visit("prefill_model", settings.prefill_model);
  visit("decode_model", settings.decode_model);
  visit("tokens_input", settings.tokens_input);
  visit("positions_input", settings.positions_input);
  visit("logits_output", settings.logits_output);
  visit("temperature_input", settings.temperature_input);
  visit("token_output", settings.token_output);
  visit("vocabulary_size", settings.vocabulary_size);
  visit("logits_type", settings.logits_type);
  visit("row_per_token", settings.row_per_token);
  visit("rewindable_kv", settings.rewindable_kv);
}

void read_setting(const JsonField& field, std::optional<std::string>& name) {
  name = field.as_string();
}

void read_setting(const JsonField& field, std::optional<bool>& flag) { flag = field.as_bool(); }

void read_setting(const JsonField& field, std::optional<std::uint32_t>& vocabulary) {
  vocabulary = field.as_uint32(1, kMaxVocabulary);
}

void read_setting(const JsonField& field, std::optional<DataType>& type) {
  type = parse_data_type(trim(field.as_string()));
  if (type != DataType::Bf16 && type != DataType::F32) {
    field.fail(fmt::format("expected bf16 or f32, found {}", quote(field.as_string())));
  }
}

TensorView read_view(const JsonField& field) {
  if (field.is_string()) {
    try {
      return parse_tensor_view(field.as_string());
    } catch (const Error& error) {
      field.fail(error.what());
    }
  }
  // A misspelt offset would silently give other bytes.
  for (const auto& [key, member] : field.members()) {
    if (key == "type" || key == "shape" || key == "offset") continue;
    member.fail("unknown key; a view has type, shape and offset");
  }
  TensorView view{.type = parse_data_type(trim(field.at("type").as_string()))};
  for (const JsonField& length : field.at("shape").elements()) {
    view.shape.push_back(length.as_uint64(1));
  }
  if (const auto offset = field.find("offset")) view.offset = offset->as_uint64();
  if (const auto flaw = view_flaw(view)) field.fail(*flaw);
  return view;
}

TensorViews read_views(const JsonField& field) {
  const auto members = field.members();
  if (members.size() > kMaxViews) {
    field.fail(fmt::format("has {} views, and the limit is {}", members.size(), kMaxViews),
               ErrorCode::LimitExceeded);
  }
  TensorViews views;
  for (const auto& [key, view] : members) {
    if (!view.is_null()) views.emplace(key, read_view(view));
  }
  return views;
}

template <typename Value>
Json setting_to_json(const Value& value) {
  return value;
}

Json setting_to_json(DataType type) { return to_string(type); }

}  // namespace

SettingsFile parse_settings(std::string_view text, std::string source) {
  const auto document = JsonDocument::parse(text, std::move(source), ErrorCode::BadPackage);
  const JsonField root = document.root();
  // First, because a later version may give the other keys other types.
  if (const auto version = root.find("version");
      version && version->as_uint64(1) > kSettingsVersion) {
    version->fail(fmt::format("this CALRT reads version {}, not {}; update CALRT", kSettingsVersion,
                              version->as_uint64()));
  }
  SettingsFile file;
  for_each_setting(file.settings, [&](std::string_view key, auto& setting) {
    if (const auto field = root.find(key)) read_setting(*field, setting);
  });
  if (const auto views = root.find("tensors")) file.settings.tensors = read_views(*views);
  const std::vector<std::string> known = settings_keys();
  for (const auto& member : root.members()) {
    if (std::ranges::count(known, member.first) == 0) file.unknown_keys.emplace_back(member.first);
  }
  return file;
}

std::string format_settings(const Settings& settings) {
  Json object{{"version", kSettingsVersion}};
  for_each_setting(settings, [&](const char* key, const auto& setting) {
    if (setting) object[key] = setting_to_json(*setting);
  });
  for (const auto& [key, view] : settings.tensors) {
    object["tensors"][key] = {
        {"type", to_string(view.type)}, {"shape", view.shape}, {"offset", view.offset}};
  }
  return dump_json(object, 2) + '\n';
}

std::vector<std::string> settings_keys() {
  std::vector<std::string> keys{"version"};
  const Settings none;
  for_each_setting(none, [&](const char* key, const auto& /*setting*/) { keys.emplace_back(key); });
  keys.emplace_back("tensors");
  return keys;
}

}  // namespace calrt
