#include "harness/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <stdexcept>
#include <thread>

#include "harness/paths.h"

namespace calrt::test {

Process::Process(std::string_view program, std::vector<std::string> arguments,
                 std::string_view input)
    : Process(program, std::move(arguments), input, {}) {}

Process Process::at_terminal(std::string_view program, std::vector<std::string> arguments,
                             const std::filesystem::path& terminal) {
  return {program, std::move(arguments), {}, terminal};
}

Process::Process(std::string_view program, std::vector<std::string> arguments,
                 std::string_view input, const std::filesystem::path& terminal) {
  arguments.insert(arguments.begin(), build_path("bin") / program);
  std::vector<char*> argv;
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, streams_.write("in", input).c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, streams_.write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 2, streams_.write("err", "").c_str(), O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  if (!terminal.empty()) {
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    posix_spawn_file_actions_addopen(&actions, 0, terminal.c_str(), O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&actions, 0, 2);
  }
  const int error = posix_spawn(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot start " + arguments[0]);
}

Process::~Process() {
  if (pid_ < 0) return;
  signal(SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  if (pid_ > 0) ::kill(pid_, number);
}

std::string Process::out() const { return read_file(streams_ / "out"); }

std::string Process::err() const { return read_file(streams_ / "err"); }

void Process::wait_for_output(std::string_view text) const {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  while (out().find(text) == std::string::npos && err().find(text) == std::string::npos) {
    if (std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error("the program never printed " + std::string(text) + ": " + err());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

Outcome Process::wait() {
  int status = 0;
  if (pid_ < 0 || ::waitpid(pid_, &status, 0) < 0)
    throw std::runtime_error("no program to wait for");
  pid_ = -1;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), out(), err()};
}

Outcome run(std::string_view program, std::vector<std::string> arguments, std::string_view input) {
  return Process(program, std::move(arguments), input).wait();
}

}  // namespace calrt::test
