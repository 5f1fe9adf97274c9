#include "calrt/log.h"

#include <mutex>

#include <spdlog/logger.h>
#include <spdlog/sinks/sink.h>

#include "bindings/c/boundary.h"

namespace calrt::tools {
namespace {

class CallbackSink final : public spdlog::sinks::sink {
 public:
  /// Waits for a call that is running, so that the caller may then free what `user` was.
  void send_to(calrt_log_callback callback, void* user) {
    const std::scoped_lock lock(mutex_);
    callback_ = callback;
    user_ = user;
  }

  void log(const spdlog::details::log_msg& message) override {
    const std::string text(message.payload.data(), message.payload.size());
    const bool warns = message.level >= spdlog::level::warn;
    const std::scoped_lock lock(mutex_);
    if (callback_) callback_(user_, warns ? CALRT_LOG_WARNING : CALRT_LOG_INFO, text.c_str());
  }

  void flush() override {}
  void set_pattern(const std::string&) override {}
  void set_formatter(std::unique_ptr<spdlog::formatter>) override {}

 private:
  std::mutex mutex_;
  calrt_log_callback callback_ = nullptr;
  void* user_ = nullptr;
};

std::shared_ptr<CallbackSink> install_sink() {
  auto sink = std::make_shared<CallbackSink>();
  auto logger = std::make_shared<spdlog::logger>("calrt", sink);
  // By default spdlog prints its own failures, and a library never prints.
  logger->set_error_handler([](const std::string&) {});
  set_logger(std::move(logger));
  return sink;
}

}  // namespace
}  // namespace calrt::tools

calrt_error* calrt_set_log_callback(calrt_log_callback callback, void* user) {
  return calrt::tools::guarded(__func__, [&] {
    static const auto sink = calrt::tools::install_sink();
    sink->send_to(callback, user);
  });
}
