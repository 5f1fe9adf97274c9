#include "common/stop_signal.h"

#include <atomic>
#include <csignal>

namespace calrt::tools {
namespace {

std::atomic<const std::function<void()>*> stop_action;

void handle_stop_signals_with(void (*handler)(int)) {
  for (const int number : {SIGINT, SIGTERM}) std::signal(number, handler);
}

}  // namespace

StopSignal::StopSignal(std::function<void()> on_stop) : on_stop_(std::move(on_stop)) {
  stop_action = &on_stop_;
  handle_stop_signals_with([](int) {
    handle_stop_signals_with(SIG_DFL);
    if (const auto* action = stop_action.load()) (*action)();
  });
}

StopSignal::~StopSignal() {
  handle_stop_signals_with(SIG_DFL);
  stop_action = nullptr;
}

}  // namespace calrt::tools
