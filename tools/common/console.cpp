#include "common/console.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include <nlohmann/json.hpp>
#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include "calrt/log.h"
#include "files/descriptor.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

bool write_now(std::FILE* stream, std::string_view text) {
  return text.empty() || (std::fwrite(text.data(), 1, text.size(), stream) == text.size() &&
                          std::fflush(stream) == 0);
}

}  // namespace

void print(std::string_view text) {
  if (!write_now(stdout, text)) fail(ErrorCode::Io, "cannot write to stdout: {}", system_message());
}

void print_json(const Json& document) { print(dump_json(document, 2) + '\n'); }

void print_aside(std::string_view text) { write_now(stderr, text); }

bool is_terminal(int descriptor) { return ::isatty(descriptor) == 1; }

bool wants_colour(int descriptor) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return is_terminal(descriptor) && (no_colour == nullptr || *no_colour == '\0') &&
         terminal != nullptr && std::string_view(terminal) != "dumb";
}

void log_to_stderr(const std::string& program, bool verbose) {
  const auto colour =
      wants_colour(STDERR_FILENO) ? spdlog::color_mode::always : spdlog::color_mode::never;
  auto logger = std::make_shared<spdlog::logger>(
      program, std::make_shared<spdlog::sinks::stderr_color_sink_mt>(colour));
  logger->set_pattern("%n: %^%l%$: %v");
  logger->set_level(verbose ? spdlog::level::info : spdlog::level::warn);
  set_logger(std::move(logger));
}

Json error_json(const Error& error) {
  return {{"error", {{"code", to_string(error.code())}, {"message", error.what()}}}};
}

int report_failure(const std::string& program, const Error& error, bool as_json) {
  if (as_json) write_now(stdout, dump_json(error_json(error), 2) + '\n');
  print_aside(fmt::format("{}: error: {}\n", program, printable(error.what(), "\n")));
  if (error.code() == ErrorCode::Usage) return 2;
  // Logits come from the device, so it is the device that failed where they are no use.
  return is_device_error(error.code()) || error.code() == ErrorCode::InvalidLogits ? 3 : 1;
}

}  // namespace calrt::tools
