#include "run/turn_reader.h"

#include <unistd.h>

#include <future>
#include <stop_token>
#include <thread>

#include "common/console.h"
#include "run/interrupt.h"
#include "run/prompt_source.h"
#include "support/log.h"

namespace calrt::tools {

TurnReader::TurnReader() {
  if (is_terminal(STDIN_FILENO)) editor_.emplace();
}

std::optional<std::string> TurnReader::next(const IdleWork& idle_work) {
  if (!idle_work) return read();
  std::packaged_task<void(std::stop_token)> task(
      [&](const std::stop_token& stop) { idle_work([&] { return stop.stop_requested(); }); });
  std::future<void> outcome = task.get_future();
  std::jthread worker(std::move(task));
  auto line = read();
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
