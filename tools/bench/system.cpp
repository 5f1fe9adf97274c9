#include "bench/system.h"

#include <spawn.h>
#include <sys/wait.h>

#include "files/descriptor.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {

void run_baseline(std::vector<std::string> command) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    fail(ErrorCode::Io, "cannot run {}: {}", quote(command[0]), system_message(error));

  int status = 0;
  if (waitpid(child, &status, 0) != child || status != 0) {
    fail(ErrorCode::Io, "the baseline {} failed; see its messages above", quote(command[0]));
  }
}

}  // namespace calrt::tools
