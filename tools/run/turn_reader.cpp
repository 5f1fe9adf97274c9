#include "run/turn_reader.h"

#include <unistd.h>

#include <atomic>
#include <future>
#include <stop_token>
#include <thread>

#include "common/console.h"
#include "run/interrupt.h"
#include "run/prompt_source.h"
#include "runtime/fault_policy.h"
#include "support/log.h"
#include "support/wait_watch.h"

namespace calrt::tools {
namespace {

using Clock = std::chrono::steady_clock;

/// Piped lines that come sooner are no pause, so a file of turns makes the same jobs every time.
constexpr std::chrono::milliseconds kPauseInPipe{100};

}  // namespace

TurnReader::TurnReader() {
  if (is_terminal(STDIN_FILENO)) editor_.emplace();
}

std::optional<std::string> TurnReader::next(const IdleWork& idle_work) {
  if (!idle_work) return read();
  // When the chat ends, a job that hangs is given up. For a line it is not, since a slow one would
  // then cost a deployment.
  std::atomic<Clock::time_point> give_up_at = Clock::time_point::max();
  std::promise<void> has_line;
  std::packaged_task<void(std::stop_token)> task(
      [&, line = has_line.get_future()](const std::stop_token& stop) {
        if (!editor_ && line.wait_for(kPauseInPipe) == std::future_status::ready) return;
        const WaitWatch watch([&] { return Clock::now() >= give_up_at.load(); });
        idle_work([&] { return stop.stop_requested(); });
      });
  std::future<void> outcome = task.get_future();
  std::jthread worker(std::move(task));
  auto line = read();
  if (!line) give_up_at = Clock::now() + kStopGrace;
  has_line.set_value();
  worker.request_stop();
  try {
    outcome.get();
  } catch (const Error& error) {
    log_warning("the work between two turns failed: {}", error.what());
  }
  return line;
}

std::optional<std::string> TurnReader::read() {
  if (!editor_) return read_piped_line();
  // A Ctrl-C that comes just too late for an answer must not cost the conversation.
  for (bool has_warned = false;; has_warned = true) {
    const InterruptGuard guard;
    print_aside(has_warned ? "\nCtrl-C again, or Ctrl-D, ends the chat.\n" : "\n");
    auto line = editor_->read();
    if (has_warned || !InterruptGuard::was_interrupted()) return line;
  }
}

}  // namespace calrt::tools
