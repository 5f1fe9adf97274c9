#pragma once

#include <chrono>
#include <cstddef>

// The link's sizes and deadlines, with their reasons. docs/limits.md repeats them.
namespace calrt {

using Patience = std::chrono::milliseconds;

/// What follows one frame's header. A row of f32 logits for 256K tokens still fits.
inline constexpr std::size_t kMaxFrameBytes = 1U << 20;

/// A description, which may span frames because it holds a graph's images.
inline constexpr std::size_t kMaxDescriptionBytes = 256U << 20;

/// A long write travels in pieces: large, since each costs several system calls, yet small enough
/// to stay in cache from its checksum to its copy.
inline constexpr std::size_t kWritePieceBytes = 768U << 10;

/// Calls that need no answer are held back and sent together, up to this much.
inline constexpr std::size_t kBatchBytes = 64U << 10;

/// The longest error message that crosses whole.
inline constexpr std::size_t kMaxFailureBytes = 64U << 10;

/// A year: "no deadline", yet far from overflowing a clock.
inline constexpr Patience kForever = std::chrono::hours(24 * 365);

/// How long a peer may make no progress. It must cover the served device's slowest single call.
inline constexpr Patience kLinkPatience = std::chrono::seconds(30);

/// Added to a job's timeout, so that the server's own verdict normally arrives first.
inline constexpr Patience kVerdictGrace = std::chrono::seconds(2);

/// A connection holds the device, so it may not stay silent for long before its greeting.
inline constexpr Patience kGreetingPatience = std::chrono::seconds(5);

/// How long jobs that a client left behind may run on before the device is reset.
inline constexpr Patience kAbandonedJobPatience = std::chrono::seconds(5);

/// How long a new client waits for the clean-up after the last one before it is told "busy".
inline constexpr Patience kHandoverPatience = kAbandonedJobPatience + std::chrono::seconds(2);

/// How long reset() looks for a lost server: time for one to be restarted or plugged in again.
inline constexpr Patience kReconnectPatience = std::chrono::seconds(5);

/// A server answers a question about itself at once, unless it is frozen.
inline constexpr Patience kReportPatience = std::chrono::seconds(5);

/// How many clients may wait for one device. Each costs the server a descriptor.
inline constexpr std::size_t kMaxQueuedClients = 256;

inline constexpr Patience kRetryInterval = std::chrono::milliseconds(50);

/// The end of a wait.
class LinkDeadline {
 public:
  explicit LinkDeadline(Patience patience) : end_(Clock::now() + patience) {}

  /// Zero once it has passed.
  Patience left() const {
    const Patience rest = std::chrono::ceil<Patience>(end_ - Clock::now());
    return rest.count() > 0 ? rest : Patience(0);
  }
  bool passed() const { return Clock::now() >= end_; }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point end_;
};

}  // namespace calrt
