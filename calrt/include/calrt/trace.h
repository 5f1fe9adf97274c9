#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string_view>

namespace calrt {

/// A timeline in the Chrome trace format, which Perfetto opens. Safe from any thread.
class Trace {
 public:
  using Clock = std::chrono::steady_clock;

  enum class Lane : std::uint8_t { Host, Link, Ping, Pong };

  /// The file appears, whole, on finish() or destruction.
  explicit Trace(const std::filesystem::path& path);
  ~Trace();

  /// The process's one trace into the file that CALRT_TRACE names; null if that is not set.
  static std::shared_ptr<Trace> from_environment();

  /// Adds the four lanes of one device, and returns the number that add_span() knows them by.
  std::uint32_t add_device(std::string_view name);

  void add_span(std::uint32_t device, Lane lane, std::string_view name, Clock::time_point begin,
                Clock::time_point end, std::uint64_t bytes = 0);

  /// Puts the file in place; later spans are dropped. Io if any of it could not be written.
  void finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace calrt
