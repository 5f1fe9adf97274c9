#pragma once

#include <filesystem>

#include "files/descriptor.h"

namespace calrt {

/// A private folder below $TMPDIR for the files of one run of dort, which may outlive this process.
/// Whoever has its descriptor keeps it from being removed.
class RunFolder {
 public:
  RunFolder();
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return in_use_.get(); }

  /// Removes this user's folders whose runs have ended since their owners did.
  static void sweep();

 private:
  std::filesystem::path path_;
  Descriptor in_use_;
};

}  // namespace calrt
