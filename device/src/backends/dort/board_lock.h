#pragma once

#include <chrono>
#include <filesystem>
#include <string_view>
#include <vector>

#include "backends/dort/dort_options.h"
#include "files/descriptor.h"

namespace calrt {

/// The files that a board's users lock. `pci_address` may be empty.
std::vector<std::filesystem::path> board_lock_files(const DortOptions& options,
                                                    std::string_view pci_address);

/// The flocks on some files. They last until the object has gone, and every process that has
/// inherited its descriptors.
class BoardLocks {
 public:
  BoardLocks() = default;
  /// Takes all or none, making the files that are missing. DeviceBusy, naming the holder, if that
  /// takes longer than `wait`.
  BoardLocks(const std::vector<std::filesystem::path>& paths, std::chrono::milliseconds wait);

  std::vector<int> descriptors() const;
  bool had_to_wait() const { return had_to_wait_; }

 private:
  /// Returns the first file that another holds, with nothing taken; or null.
  const std::filesystem::path* try_to_take(const std::vector<std::filesystem::path>& paths);

  std::vector<Descriptor> files_;
  bool had_to_wait_ = false;
};

/// `usual` where its folder exists. Where it does not, nobody can hold it, so `fallback` keeps at
/// least CALRT's processes apart.
std::filesystem::path default_board_lock(const std::filesystem::path& usual,
                                         const std::filesystem::path& fallback);

}  // namespace calrt
