#include "calrt/trace.h"

#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "files/output_file.h"
#include "json/json.h"

namespace calrt {
namespace {

constexpr std::size_t kTraceBufferBytes = 64 << 10;
constexpr std::array kLaneNames = {"host", "link", "ping", "pong"};

double microseconds(Trace::Clock::duration duration) {
  return std::chrono::duration<double, std::micro>(duration).count();
}

}  // namespace

struct Trace::State {
  explicit State(const std::filesystem::path& path) : file(std::in_place, path) {}

  template <typename... Args>
  void add_event(fmt::format_string<Args...> format, Args&&... args) {
    if (!file) return;
    pending += std::exchange(separator, ",\n");
    // Not format_to(): clang 14 names its helper otherwise than the libfmt 9 that g++ built.
    pending += fmt::format(format, std::forward<Args>(args)...);
    if (pending.size() < kTraceBufferBytes) return;
    // A full disk must not fail the job that is being traced, so finish() reports it.
    try {
      file->write(pending);
    } catch (const Error& error) {
      failure = error;
      file.reset();
    }
    pending.clear();
  }

  std::mutex mutex;
  std::optional<OutputFile> file;
  std::optional<Error> failure;
  std::string pending = R"({"displayTimeUnit":"ms","traceEvents":[)";
  std::string_view separator = "\n";
  Clock::time_point origin = Clock::now();
  std::uint32_t devices = 0;
};

Trace::Trace(const std::filesystem::path& path) : state_(std::make_unique<State>(path)) {}

Trace::~Trace() {
  try {
    finish();
  } catch (const std::exception&) {
    // Whoever needs to know calls finish() first. No part of a trace is left.
  }
}

std::shared_ptr<Trace> Trace::from_environment() {
  static const std::shared_ptr<Trace> trace = [] {
    const char* path = secure_getenv("CALRT_TRACE");
    return path == nullptr || *path == '\0' ? nullptr : std::make_shared<Trace>(path);
  }();
  return trace;
}

std::uint32_t Trace::add_device(std::string_view name) {
  const std::lock_guard lock(state_->mutex);
  const std::uint32_t device = ++state_->devices;
  state_->add_event(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", device,
                    dump_json(name));
  for (std::size_t lane = 0; lane < kLaneNames.size(); ++lane) {
    state_->add_event(
        R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"args":{{"name":"{}"}}}})", device,
        lane + 1, kLaneNames[lane]);
  }
  return device;
}

void Trace::add_span(std::uint32_t device, Lane lane, std::string_view name,
                     Clock::time_point begin, Clock::time_point end, std::uint64_t bytes) {
  const std::lock_guard lock(state_->mutex);
  state_->add_event(R"({{"ph":"X","name":{},"pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f}{}}})",
                    dump_json(name), device, static_cast<int>(lane) + 1,
                    microseconds(begin - state_->origin), microseconds(end - begin),
                    bytes == 0 ? "" : fmt::format(R"(,"args":{{"bytes":{}}})", bytes));
}

void Trace::finish() {
  const std::lock_guard lock(state_->mutex);
  if (state_->file) {
    try {
      state_->file->write(state_->pending + "\n]}\n");
      state_->file->commit();
    } catch (const Error& error) {
      state_->failure = error;
    }
    state_->file.reset();
  }
  if (state_->failure) throw Error(*state_->failure);
}

}  // namespace calrt
