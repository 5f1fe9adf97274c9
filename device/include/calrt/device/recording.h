#pragma once

#include <filesystem>
#include <memory>

#include "calrt/device/forwarding.h"

namespace calrt {

/// Passes every call on to a device and writes it to a file, with its result or its error.
/// `replay:path=FILE` plays the file back with no device. Weights and images are kept as hashes;
/// whatever is read from the device is kept whole. Its capabilities say `repeatable`.
///
/// The file appears whole or not at all, so a process that is killed leaves none.
class RecordingDevice : public ForwardingDevice {
 public:
  /// Io if the file cannot be made. Later trouble with it never disturbs the run: see finish().
  RecordingDevice(std::shared_ptr<DeviceIo> device, const std::filesystem::path& path);
  /// Finishes a recording that holds any call, so that a run that ended in an error is kept.
  /// A failure here is only logged.
  ~RecordingDevice() override;

  /// Puts the file in place; Io if any of it could not be written, as on a full disk. Later calls
  /// reach the device and are not recorded. Finishing again does nothing.
  void finish();

 private:
  class Journal;
};

}  // namespace calrt
