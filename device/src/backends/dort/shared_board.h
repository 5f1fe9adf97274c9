#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/dort/board_health.h"
#include "backends/dort/board_lock.h"
#include "backends/dort/child_process.h"
#include "backends/dort/run_folder.h"
#include "calrt/error.h"

namespace calrt {

/// Every run of dort goes through here, so that no caller's retries or impatience can break the
/// rules of a shared board: one run at a time, under the locks, and none after a hang or a crash.
class SharedBoard {
 public:
  struct Finished {
    std::chrono::nanoseconds time{};
    std::string errors;  ///< To append to a message: the end of its stderr, if there is any.
  };

  /// Checks the board's health, and takes its locks for as long as the object lasts.
  explicit SharedBoard(DortOptions options);

  const BoardHealth& health() const { return health_; }

  /// Throws the hang or crash that has stopped all runs, if there was one.
  void require_not_stopped() const;

  /// Runs `dort calbin run` with these arguments. DeviceFailed or DeviceTimeout unless it succeeds.
  Finished run(const std::vector<std::string>& arguments, std::shared_ptr<const RunFolder> folder,
               ChildProcess::Clock::time_point deadline);

 private:
  void check_health();
  /// Waits for the run in flight. Returns what went wrong, if that leaves the board usable.
  std::optional<Error> finish_run(ChildProcess::Clock::time_point deadline);
  [[noreturn]] void fail_unfinished(bool is_late);
  [[noreturn]] void stop(ErrorCode code, const std::string& reason);

  DortOptions options_;
  BoardHealth health_;
  BoardLocks locks_;
  bool is_in_doubt_ = false;  ///< A run has gone wrong since the health table was read.
  std::optional<Error> stopped_by_;
  /// These two outlast run() only if it stopped waiting.
  std::shared_ptr<const RunFolder> folder_;
  std::optional<ChildProcess> child_;
  std::string last_errors_;
};

}  // namespace calrt
