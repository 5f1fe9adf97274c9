#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "harness/scratch.h"

namespace calrt::test {

struct Outcome {
  int status = 0;  ///< The exit status, or 128 plus the signal that ended the program.
  std::string out;
  std::string err;
};

/// A program that a test runs. It is killed if it still runs when the object goes.
class Process {
 public:
  /// `program` is one of ours, such as "calrt-run", or an absolute path.
  Process(std::string_view program, std::vector<std::string> arguments,
          std::string_view input = {});
  /// Runs it in a session of its own, with stdin and stderr on the terminal at that path.
  static Process at_terminal(std::string_view program, std::vector<std::string> arguments,
                             const std::filesystem::path& terminal);
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  void signal(int number) const;
  /// What it has printed so far.
  std::string out() const;
  std::string err() const;
  /// Returns once either stream contains `text`; throws if that takes over a minute.
  void wait_for_output(std::string_view text) const;
  Outcome wait();

 private:
  Process(std::string_view program, std::vector<std::string> arguments, std::string_view input,
          const std::filesystem::path& terminal);

  Scratch streams_;
  pid_t pid_ = -1;
};

/// Runs a program to its end.
Outcome run(std::string_view program, std::vector<std::string> arguments,
            std::string_view input = {});

}  // namespace calrt::test
