#pragma once

#include <functional>

namespace calrt::tools {

/// While one lives, the first SIGINT or SIGTERM calls `on_stop`, which must be safe in a signal
/// handler. A second one ends the program, in case it is stuck.
class StopSignal {
 public:
  explicit StopSignal(std::function<void()> on_stop);
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal();

 private:
  std::function<void()> on_stop_;
};

}  // namespace calrt::tools
