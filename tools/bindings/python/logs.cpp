// The libraries may log while they hold a lock that a Python thread wants. So a message is only
// queued, and whoever can take the GIL safely hands it to `logging`.
#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include <spdlog/logger.h>
#include <spdlog/sinks/sink.h>

#include "bindings/python/interpreter.h"
#include "calrt/log.h"

namespace calrt::python {
namespace {

/// The values of logging.INFO and logging.WARNING.
constexpr int kPythonInfo = 20;
constexpr int kPythonWarning = 30;

class QueueSink final : public spdlog::sinks::sink {
 public:
  explicit QueueSink(nb::handle log) : log_(log) {}

  void log(const spdlog::details::log_msg& message) override {
    {
      const std::scoped_lock lock(mutex_);
      queue_.push_back({message.level >= spdlog::level::warn ? kPythonWarning : kPythonInfo,
                        {message.payload.data(), message.payload.size()}});
      is_empty_ = false;
    }
    if (Waiting::current() != nullptr || is_exiting() || has_courier_.exchange(true)) return;
    std::thread([this] {
      with_gil([this] {
        has_courier_ = false;
        try {
          hand_over();
        } catch (nb::python_error& error) {
          error.discard_as_unraisable(log_);
        }
      });
    }).detach();
  }

  void hand_over() {
    while (const std::optional<Message> message = take()) {
      call_python(log_, nb::int_(message->level), to_str(message->text));
    }
  }

  void flush() override {}
  void set_pattern(const std::string&) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter>) override {}

 private:
  struct Message {
    int level = 0;
    std::string text;
  };

  std::optional<Message> take() {
    if (is_empty_) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    if (queue_.empty()) return std::nullopt;
    Message message = std::move(queue_.front());
    queue_.pop_front();
    is_empty_ = queue_.empty();
    return message;
  }

  nb::handle log_;
  std::mutex mutex_;
  std::deque<Message> queue_;
  std::atomic<bool> is_empty_ = true;
  std::atomic<bool> has_courier_ = false;
};

/// Never freed, since threads may log while the process ends.
QueueSink* log_queue = nullptr;

}  // namespace

void flush_logs() { log_queue->hand_over(); }

void bind_logs(nb::module_& /*module*/) {
  const nb::object logger = call_python(imported("logging", "getLogger"), nb::str("calrt"));
  log_queue = new QueueSink(nb::object(logger.attr("log")).release());
  auto queueing =
      std::make_shared<spdlog::logger>("calrt", spdlog::sink_ptr(log_queue, [](auto) {}));
  // By default spdlog prints its own failures, and a library never prints.
  queueing->set_error_handler([](const std::string&) {});
  set_logger(std::move(queueing));
}

}  // namespace calrt::python
