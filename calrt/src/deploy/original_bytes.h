#pragma once

#include <atomic>
#include <future>
#include <string>

#include "calrt/calbin.h"
#include "files/descriptor.h"

namespace calrt {

/// Remembers a hash of a package's bytes. A chmod moves a file's change time just as a write does,
/// so only the bytes can tell them apart later.
///
/// Hashing is slower than deploying can be, so large weights are hashed afterwards, on a thread.
/// Until that is done, the kernel is asked to report any write to the files.
class OriginalBytes {
 public:
  /// `package` must outlive the object.
  explicit OriginalBytes(const Calbin& package);
  OriginalBytes(const OriginalBytes&) = delete;
  OriginalBytes& operator=(const OriginalBytes&) = delete;
  ~OriginalBytes() { is_abandoned_ = true; }

  /// Starts the hashing, unless it has been started.
  void start_hashing();

  /// Whether the files are known to have the bytes that they had when the object was made. It reads
  /// them all, and is a DeviceTimeout once the thread's WaitWatch gives up.
  bool are_in_the_files();

 private:
  std::string hash_originals();

  const Calbin& package_;
  Descriptor writes_;  ///< Readable once a file has been written.
  std::string identity_;
  std::string last_written_;
  std::atomic<bool> is_abandoned_ = false;
  /// Empty if a file may have changed first. The last member, as its end waits for the thread.
  std::shared_future<std::string> digest_;
};

}  // namespace calrt
