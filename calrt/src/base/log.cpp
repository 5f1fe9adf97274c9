#include "calrt/log.h"

#include <mutex>

#include <spdlog/logger.h>

#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

std::mutex logger_mutex;
std::shared_ptr<spdlog::logger> host_logger;

}  // namespace

void set_logger(std::shared_ptr<spdlog::logger> logger) {
  const std::scoped_lock lock(logger_mutex);
  host_logger = std::move(logger);
}

void log_message(LogLevel level, std::string_view message) {
  std::unique_lock lock(logger_mutex);
  const auto logger = host_logger;
  lock.unlock();
  if (!logger) return;
  const auto spdlog_level = level == LogLevel::Warning ? spdlog::level::warn : spdlog::level::info;
  logger->log(spdlog_level, spdlog::string_view_t(printable(message)));
}

}  // namespace calrt
