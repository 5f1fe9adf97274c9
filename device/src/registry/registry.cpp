#include "calrt/device/registry.h"

#include <algorithm>
#include <cstdlib>

#include "reference_format/target.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {

void DeviceRegistry::add(Backend backend) {
  if (!backend.probe || !backend.open) {
    fail(ErrorCode::InvalidArgument, "the back end {} needs a probe and an open function",
         quote(backend.name));
  }
  if (std::ranges::count(backends_, backend.name, &Backend::name) > 0) {
    fail(ErrorCode::InvalidArgument, "there is a back end named {} already; choose another name",
         quote(backend.name));
  }
  backends_.push_back(std::move(backend));
}

std::shared_ptr<DeviceIo> DeviceRegistry::open(std::string_view uri) const try {
  const DeviceUri parsed = DeviceUri::parse(uri);
  std::vector<std::string> names;
  for (const Backend& backend : backends_) {
    if (backend.name == parsed.name) return backend.open(parsed);
    names.push_back(backend.name);
  }
  fail(ErrorCode::Usage, "there is no device named {}; choose from {}", quote(parsed.name),
       join(names));
} catch (const Error& error) {
  // Whoever set the variable may have forgotten it.
  if (device_from_environment() != uri) throw;
  fail(error.code(), "CALRT_DEVICE: {}", error.what());
}

std::string DeviceRegistry::default_uri(const Calbin& package) const {
  if (auto uri = device_from_environment()) return std::move(*uri);
  if (std::ranges::count(package.targets, kReferenceTarget) > 0) return "reference";
  std::string reasons;
  for (const Backend& backend : backends_) {
    if (!backend.attached) continue;
    const Availability availability = backend.probe();
    if (availability.available) return backend.name;
    reasons += fmt::format(" ({}: {})", backend.name, availability.detail);
  }
  fail(ErrorCode::DeviceUnavailable,
       "no device is attached{}; to try the package without one, choose the device \"fake\" "
       "(--device fake), whose output is a hash and not the model's",
       reasons);
}

std::optional<std::string> device_from_environment() {
  const char* given = std::getenv("CALRT_DEVICE");
  const std::string uri(trim(given != nullptr ? given : ""));
  return uri.empty() ? std::nullopt : std::optional(uri);
}

std::shared_ptr<DeviceIo> open_device(std::string_view uri) {
  return DeviceRegistry::builtin().open(uri);
}

std::shared_ptr<DeviceIo> open_device_for(const Calbin& package, std::string_view uri) {
  const DeviceRegistry registry = DeviceRegistry::builtin();
  auto device = registry.open(uri.empty() ? registry.default_uri(package) : std::string(uri));
  check_reference_target(device->capabilities(), package);
  return device;
}

}  // namespace calrt
