#include "run/interrupt.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>

#include "runtime/fault_policy.h"

namespace calrt::tools {
namespace {

/// By then every device that can give up a wait has done so.
constexpr auto kInterruptPatience = kStopGrace + std::chrono::seconds(3);

std::atomic<bool> interrupted;
struct sigaction unguarded_action {};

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
    ::sigaction(SIGINT, &unguarded_action, nullptr);
    std::signal(SIGALRM, exit_from_stuck_call);
    ::alarm(static_cast<unsigned>(kInterruptPatience.count()));
  };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGINT, &action, &unguarded_action);
}

InterruptGuard::~InterruptGuard() {
  ::sigaction(SIGINT, &unguarded_action, nullptr);
  ::alarm(0);
}

bool InterruptGuard::was_interrupted() { return interrupted; }

}  // namespace calrt::tools
