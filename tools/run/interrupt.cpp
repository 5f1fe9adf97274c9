#include "run/interrupt.h"

#include <atomic>

namespace calrt::tools {
namespace {

std::atomic<bool> interrupted;

}  // namespace

InterruptGuard::InterruptGuard(Calls calls) {
  interrupted = false;
  struct sigaction action {};
  action.sa_handler = [](int) { interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | (calls == Calls::GoOn ? SA_RESTART : 0));
  ::sigaction(SIGINT, &action, &previous_);
}

InterruptGuard::~InterruptGuard() { ::sigaction(SIGINT, &previous_, nullptr); }

bool InterruptGuard::was_interrupted() { return interrupted; }

}  // namespace calrt::tools
