#pragma once

#include <sys/wait.h>

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "files/descriptor.h"

namespace calrt {

/// An executable file: `name` itself if it has a slash, otherwise the first in the absolute folders
/// of `search_path`.
std::optional<std::filesystem::path> find_program(std::string_view name,
                                                  std::string_view search_path);

/// A program that runs with no shell and no stdin, in a session of its own, which no signal from
/// the terminal reaches. It prints to files, since a pipe would end it once nobody reads.
class ChildProcess {
 public:
  using Clock = std::chrono::steady_clock;

  /// If `may_kill`, the program and its process group end with the object, and the program also
  /// when this process dies. Otherwise it is never signalled. It inherits the descriptors `kept`.
  ChildProcess(std::vector<std::string> arguments, bool may_kill,
               const std::vector<int>& kept = {});
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  pid_t pid() const { return pid_; }

  /// Whether the program has ended by the deadline, or by the time that a WaitWatch gives up.
  bool wait_until(Clock::time_point deadline);

  /// Once it has ended: such as "exited with status 2"; empty after success.
  std::string failure() const;
  /// Whether a signal ended it, or nobody can tell. A wrapper script says so by a status over 128.
  bool was_cut_short() const;

  /// The ends of what it has printed.
  std::string output() const;
  std::string errors() const;
  /// `what`, followed by the end of its stderr.
  std::string explain(std::string_view what) const;

 private:
  bool has_ended();
  bool ends_by(Clock::time_point deadline);
  void signal_group(int number) const;

  bool may_kill_;
  Descriptor output_;
  Descriptor errors_;
  pid_t pid_ = -1;
  int exec_errno_ = 0;
  siginfo_t end_{};
  bool is_lost_ = false;
};

}  // namespace calrt
