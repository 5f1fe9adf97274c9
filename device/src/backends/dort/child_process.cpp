#include "backends/dort/child_process.h"

#include <fcntl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <thread>

#include "files/temporary_folder.h"
#include "support/fail.h"
#include "support/wait_watch.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr off_t kQuotedErrorBytes = 2000;
constexpr off_t kKeptOutputBytes = 64 << 10;
constexpr std::chrono::milliseconds kChildPoll{1};
/// After SIGTERM, for the program to release the board; after SIGKILL, for the kernel to end it.
constexpr std::chrono::seconds kChildGrace{1};

/// A copy above the standard streams, which the child replaces and this process may have closed.
Descriptor out_of_the_way(int descriptor) {
  Descriptor copy(descriptor < 0 ? -1 : ::fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) fail(ErrorCode::Io, "cannot start a process: {}", system_message());
  return copy;
}

Descriptor nameless_file() {
  const TemporaryFolder folder("calrt-output");
  const auto path = folder.path() / "output";
  const Descriptor file(::open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  return out_of_the_way(file.get());
}

std::string tail_of(const Descriptor& file, off_t most) {
  const off_t size = std::max<off_t>(::lseek(file.get(), 0, SEEK_END), 0);
  const off_t start = std::max<off_t>(size - most, 0);
  std::string tail(static_cast<std::size_t>(size - start), '\0');
  const ssize_t count = ::pread(file.get(), tail.data(), tail.size(), start);
  tail.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return tail;
}

struct ChildSetup {
  std::vector<char*> argv;
  std::optional<pid_t> dies_with;
  int output = -1;
  int errors = -1;
  std::vector<Descriptor> kept;
  Descriptor exec_failure;
};

/// Runs between fork() and exec(), where only async-signal-safe calls are allowed. posix_spawn()
/// cannot set the death signal.
[[noreturn]] void become_program(const ChildSetup& setup) {
  ::setsid();
  if (setup.dies_with) ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  for (int number = 1; number < NSIG; ++number) std::signal(number, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const Descriptor& kept : setup.kept) ::fcntl(kept.get(), F_SETFD, 0);
  const int null = ::open("/dev/null", O_RDWR);
  if ((!setup.dies_with || ::getppid() == *setup.dies_with) && ::dup2(null, STDIN_FILENO) >= 0 &&
      ::dup2(setup.output, STDOUT_FILENO) >= 0 && ::dup2(setup.errors, STDERR_FILENO) >= 0) {
    if (null > STDERR_FILENO) ::close(null);
    ::execv(setup.argv[0], setup.argv.data());
  }
  const int number = errno;
  ::_exit(::write(setup.exec_failure.get(), &number, sizeof(number)) < 0 ? 126 : 127);
}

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

ChildProcess::ChildProcess(std::vector<std::string> arguments, bool may_kill,
                           const std::vector<int>& kept)
    : may_kill_(may_kill), output_(nameless_file()), errors_(nameless_file()) {
  ChildSetup setup{.output = output_.get(), .errors = errors_.get()};
  for (std::string& argument : arguments) setup.argv.push_back(argument.data());
  setup.argv.push_back(nullptr);
  if (may_kill) setup.dies_with = ::getpid();
  for (const int descriptor : kept) setup.kept.push_back(out_of_the_way(descriptor));
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) {
    fail(ErrorCode::Io, "cannot make a pipe: {}", system_message());
  }
  const Descriptor exec_failure(ends[0]);
  setup.exec_failure = out_of_the_way(Descriptor(ends[1]).get());

  pid_ = ::fork();
  if (pid_ < 0) fail(ErrorCode::Io, "cannot start a process: {}", system_message());
  if (pid_ == 0) become_program(setup);
  setup.exec_failure = {};
  while (::read(exec_failure.get(), &exec_errno_, sizeof(exec_errno_)) < 0 && errno == EINTR) {
  }
}

ChildProcess::~ChildProcess() {
  if (may_kill_) {
    if (!has_ended()) signal_group(SIGTERM);
    ends_by(Clock::now() + kChildGrace);
    signal_group(SIGKILL);
    ends_by(Clock::now() + kChildGrace);
  }
  // Not reaped until now, so that the group's id cannot have passed to another process.
  if (!is_lost_) ::waitpid(pid_, nullptr, WNOHANG);
}

bool ChildProcess::wait_until(Clock::time_point deadline) {
  while (!ends_by(std::min(deadline, Clock::now() + WaitWatch::kInterval))) {
    if (Clock::now() >= deadline || WaitWatch::given_up()) return false;
  }
  return true;
}

bool ChildProcess::ends_by(Clock::time_point deadline) {
  for (; !has_ended(); std::this_thread::sleep_for(kChildPoll)) {
    if (Clock::now() >= deadline) return false;
  }
  return true;
}

bool ChildProcess::has_ended() {
  if (is_lost_ || end_.si_pid != 0) return true;
  is_lost_ = ::waitid(P_PID, static_cast<id_t>(pid_), &end_, WEXITED | WNOHANG | WNOWAIT) != 0;
  return is_lost_ || end_.si_pid != 0;
}

void ChildProcess::signal_group(int number) const {
  if (!is_lost_) ::kill(-pid_, number);
}

std::string ChildProcess::failure() const {
  if (exec_errno_ != 0) return "could not be started: " + system_message(exec_errno_);
  if (is_lost_) return "ended with an unknown status, since this process ignores SIGCHLD";
  if (end_.si_code != CLD_EXITED) return fmt::format("was ended by signal {}", end_.si_status);
  return end_.si_status == 0 ? "" : fmt::format("exited with status {}", end_.si_status);
}

bool ChildProcess::was_cut_short() const {
  return is_lost_ || end_.si_code != CLD_EXITED || end_.si_status > 128;
}

std::string ChildProcess::output() const { return tail_of(output_, kKeptOutputBytes); }
std::string ChildProcess::errors() const { return tail_of(errors_, kKeptOutputBytes); }

std::string ChildProcess::explain(std::string_view what) const {
  const std::string tail = tail_of(errors_, kQuotedErrorBytes);
  if (trim(tail).empty()) return std::string(what);
  return fmt::format("{}; its stderr ends: {}", what, printable(trim(tail), "\n"));
}

}  // namespace calrt
