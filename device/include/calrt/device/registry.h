#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/device_io.h"

namespace calrt {

/// NAME[:option=value,...], such as "fake:job_ms=5,link_mbps=400".
struct DeviceUri {
  std::string name;
  std::map<std::string, std::string, std::less<>> options;

  /// Usage if it is malformed or gives an option twice. A comma in a value is written twice.
  static DeviceUri parse(std::string_view text);

  /// Each of these throws Usage, naming the option.
  void allow_only(std::initializer_list<std::string_view> known) const;
  std::optional<std::string> text(std::string_view option) const;
  std::string required_text(std::string_view option) const;
  std::optional<std::uint64_t> integer(std::string_view option, std::uint64_t min,
                                       std::uint64_t max) const;
  std::optional<double> number(std::string_view option, double min, double max) const;
};

struct Availability {
  bool available = true;
  std::string detail;  ///< Why not, or what was found.
};

/// A kind of device.
struct Backend {
  std::string name;
  std::string summary;
  /// Whether it reaches a device attached to this machine, and so may be chosen unasked.
  bool attached = false;
  /// Looks, and opens nothing.
  std::function<Availability()> probe;
  std::function<std::shared_ptr<DeviceIo>(const DeviceUri&)> open;
};

/// Back ends by name.
class DeviceRegistry {
 public:
  /// A registry with the back ends that CALRT ships.
  static DeviceRegistry builtin();

  /// InvalidArgument if the name is taken.
  void add(Backend backend);
  const std::vector<Backend>& backends() const { return backends_; }

  /// Usage for an unknown name or option; DeviceUnavailable or DeviceBusy if it cannot be had.
  std::shared_ptr<DeviceIo> open(std::string_view uri) const;

  /// The URI for a package when the user names none: $CALRT_DEVICE if that is set, "reference" if
  /// calrt-pack made it, and otherwise an attached device. DeviceUnavailable if there is none.
  std::string default_uri(const Calbin& package) const;

 private:
  std::vector<Backend> backends_;
};

/// The URI in $CALRT_DEVICE, unless that is unset or empty.
std::optional<std::string> device_from_environment();

/// Opens a built-in back end.
std::shared_ptr<DeviceIo> open_device(std::string_view uri);

/// The same for a package, whose default_uri() stands in for an empty `uri`. DeviceRefused where it
/// is plain, before any weight is sent, that the device cannot run the package.
std::shared_ptr<DeviceIo> open_device_for(const Calbin& package, std::string_view uri);

}  // namespace calrt
