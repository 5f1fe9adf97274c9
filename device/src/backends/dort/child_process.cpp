#include "backends/dort/child_process.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "files/descriptor.h"
#include "support/fail.h"
#include "support/wait_watch.h"
#include "text/text.h"

namespace calrt {
namespace {

using ChildClock = std::chrono::steady_clock;

constexpr std::size_t kKeptErrorBytes = 2000;
constexpr int kChildPollMs = 5;
/// After SIGTERM, for the program to release the board; after SIGKILL, for the kernel to end it.
constexpr std::chrono::seconds kChildGrace{1};

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
      fail(ErrorCode::Io, "cannot make a pipe: {}", system_message());
    }
    reader = Descriptor(ends[0]);
    const Descriptor low(ends[1]);
    // Above the standard streams, which the child replaces and this process may have closed.
    writer = Descriptor(::fcntl(low.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!writer) fail(ErrorCode::Io, "cannot make a pipe: {}", system_message());
  }

  Descriptor reader;
  Descriptor writer;
};

/// Runs between fork() and exec(), where only async-signal-safe calls are allowed. posix_spawn()
/// cannot set the death signal, and a process group of its own does not get the terminal's Ctrl-C.
[[noreturn]] void become_program(char* const* argv, pid_t parent, int errors, int exec_failure) {
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  const int null = ::open("/dev/null", O_RDWR);
  if (::getppid() == parent && ::dup2(null, STDIN_FILENO) >= 0 &&
      ::dup2(null, STDOUT_FILENO) >= 0 && ::dup2(errors, STDERR_FILENO) >= 0) {
    if (null > STDERR_FILENO) ::close(null);
    ::execv(argv[0], argv);
  }
  const int number = errno;
  ::_exit(::write(exec_failure, &number, sizeof(number)) < 0 ? 126 : 127);
}

class RunningChild {
 public:
  explicit RunningChild(std::vector<std::string>& arguments) {
    std::vector<char*> argv;
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);
    Pipe errors;
    Pipe exec_failure;
    const pid_t parent = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) fail(ErrorCode::Io, "cannot start a process: {}", system_message());
    if (pid_ == 0) {
      become_program(argv.data(), parent, errors.writer.get(), exec_failure.writer.get());
    }
    errors_ = std::move(errors.reader);
    exec_failure.writer = {};
    while (::read(exec_failure.reader.get(), &exec_errno_, sizeof(exec_errno_)) < 0 &&
           errno == EINTR) {
    }
  }
  RunningChild(const RunningChild&) = delete;

  ~RunningChild() {
    // Not reaped until now, so that the group's id cannot have passed to another process.
    signal_group(SIGKILL);
    ::waitpid(pid_, nullptr, WNOHANG);
  }

  /// Collects stderr meanwhile. Returns whether the program has ended.
  bool wait_until(ChildClock::time_point deadline) {
    while (!has_ended()) {
      if (ChildClock::now() >= deadline) return false;
      collect(errors_ ? kChildPollMs : 1);
    }
    return true;
  }

  void signal_group(int number) const {
    if (!is_lost_) ::kill(-pid_, number);
  }

  std::string failure() const {
    if (exec_errno_ != 0) return "could not be started: " + system_message(exec_errno_);
    if (is_lost_) return "ended with an unknown status, since this process ignores SIGCHLD";
    if (end_.si_code != CLD_EXITED) return fmt::format("was ended by signal {}", end_.si_status);
    return end_.si_status == 0 ? "" : fmt::format("exited with status {}", end_.si_status);
  }

  std::string errors() {
    // Bounded, since a process that left the group may still be writing.
    const auto deadline = ChildClock::now() + kChildGrace;
    while (collect(0) && ChildClock::now() < deadline) {
    }
    return tail_;
  }

 private:
  bool has_ended() {
    if (is_lost_ || end_.si_pid != 0) return true;
    is_lost_ = ::waitid(P_PID, static_cast<id_t>(pid_), &end_, WEXITED | WNOHANG | WNOWAIT) != 0;
    return is_lost_ || end_.si_pid != 0;
  }

  bool collect(int timeout_ms) {
    pollfd request{.fd = errors_.get(), .events = POLLIN};
    if (::poll(&request, 1, timeout_ms) <= 0) return false;
    std::array<char, 16384> buffer;
    const ssize_t count = ::read(errors_.get(), buffer.data(), buffer.size());
    if (count <= 0) {
      errors_ = {};
      return false;
    }
    tail_.append(buffer.data(), static_cast<std::size_t>(count));
    if (tail_.size() > kKeptErrorBytes) tail_.erase(0, tail_.size() - kKeptErrorBytes);
    return true;
  }

  pid_t pid_ = -1;
  Descriptor errors_;
  int exec_errno_ = 0;
  siginfo_t end_{};
  bool is_lost_ = false;
  std::string tail_;
};

bool is_program(const std::filesystem::path& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && ::access(path.c_str(), X_OK) == 0;
}

}  // namespace

std::optional<std::filesystem::path> find_program(std::string_view name,
                                                  std::string_view search_path) {
  if (name.find('/') != std::string_view::npos) {
    return is_program(name) ? std::optional(std::filesystem::absolute(name)) : std::nullopt;
  }
  for (const std::string_view folder : split(search_path, ':')) {
    const auto path = std::filesystem::path(folder) / name;
    if (path.is_absolute() && is_program(path)) return path;
  }
  return std::nullopt;
}

ChildOutcome run_child(std::vector<std::string> arguments, ChildClock::time_point deadline) {
  RunningChild child(arguments);
  do {
    if (child.wait_until(std::min(deadline, ChildClock::now() + WaitWatch::kInterval))) {
      return {false, child.failure(), child.errors()};
    }
  } while (ChildClock::now() < deadline && !WaitWatch::given_up());
  for (const int number : {SIGTERM, SIGKILL}) {
    child.signal_group(number);
    child.wait_until(ChildClock::now() + kChildGrace);
  }
  return {true, "did not finish in time and was ended", child.errors()};
}

}  // namespace calrt
