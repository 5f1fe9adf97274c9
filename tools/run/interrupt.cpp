#include "run/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <string_view>

#include "runtime/fault_policy.h"

namespace calrt::tools {
namespace {

/// By then every device that can give up a wait has done so.
constexpr auto kInterruptPatience = kStopGrace + std::chrono::seconds(3);

std::atomic<bool> interrupted;

void exit_from_stuck_call(int /*signal*/) {
  constexpr std::string_view kMessage = "\ncalrt-run: the device does not return from a call\n";
  [[maybe_unused]] const auto ignored = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
  std::quick_exit(128 + SIGINT);
}

}  // namespace

InterruptGuard::InterruptGuard() {
  interrupted = false;
  struct sigaction action {};
  action.sa_handler = [](int) {
    interrupted = true;
    std::signal(SIGALRM, exit_from_stuck_call);
    ::alarm(static_cast<unsigned>(kInterruptPatience.count()));
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, &previous_);
}

InterruptGuard::~InterruptGuard() {
  ::sigaction(SIGINT, &previous_, nullptr);
  ::alarm(0);
}

bool InterruptGuard::was_interrupted() { return interrupted; }

}  // namespace calrt::tools
