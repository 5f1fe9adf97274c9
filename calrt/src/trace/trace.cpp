#include "calrt/trace.h"

#include <array>
#include <cstdlib>
#include <mutex>
#include <optional>
#include <utility>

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

  void add_event(const Json& event) {
    if (!file) return;
    pending += std::exchange(separator, ",\n");
    pending += dump_json(event);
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
  /// Events are written as they come, so the list around them is opened and closed as text.
  std::string pending = R"({"displayTimeUnit":"ms","traceEvents":[)";
  std::string_view separator = "\n";
  /// Filled in anew for each span, which costs a fraction of making it.
  Json span{{"ph", "X"}};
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
  state_->add_event(
      {{"ph", "M"}, {"name", "process_name"}, {"pid", device}, {"args", {{"name", name}}}});
  for (std::size_t lane = 0; lane < kLaneNames.size(); ++lane) {
    state_->add_event({{"ph", "M"},
                       {"name", "thread_name"},
                       {"pid", device},
                       {"tid", lane + 1},
                       {"args", {{"name", kLaneNames[lane]}}}});
  }
  return device;
}

void Trace::add_span(std::uint32_t device, Lane lane, std::string_view name,
                     Clock::time_point begin, Clock::time_point end, std::uint64_t bytes) {
  const std::lock_guard lock(state_->mutex);
  Json& span = state_->span;
  span["name"] = name;
  span["pid"] = device;
  span["tid"] = static_cast<int>(lane) + 1;
  span["ts"] = microseconds(begin - state_->origin);
  span["dur"] = microseconds(end - begin);
  span["args"]["bytes"] = bytes;
  if (bytes == 0) span.erase("args");
  state_->add_event(span);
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
