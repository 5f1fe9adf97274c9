#pragma once

#include <array>
#include <chrono>
#include <cstddef>

namespace calrt {

/// Decides from the times of a device's jobs whether drafting pays, and how forced tokens should
/// go.
///
/// Each job with a draft earns the time that its tokens would have taken as decode steps, and costs
/// its own. Drafting stops while the balance is negative. Decode jobs pay in a twentieth of their
/// time, so drafts are tried again, and can never lose much more than that share.
class DraftLedger {
 public:
  using Duration = std::chrono::nanoseconds;

  /// Whether to try for up to `tokens` in one job, while a decode job would serve `batch` requests.
  bool allows(std::size_t tokens, std::size_t batch) const;

  /// With the time that reading its logits took.
  void record_decode(Duration time);
  /// Here the reading is apart, since it grows with the tokens accepted.
  void record_draft(Duration time, Duration reading, std::size_t tokens, std::size_t batch);

  /// Whether `tokens` that are known already go sooner as one prefill job than as decode steps.
  bool prefers_prefill(std::size_t tokens, std::size_t batch) const;
  /// Of such a prefill job.
  void record_forced(Duration time);

 private:
  /// The shortest of the last few times, since a busy host only ever adds to one.
  class JobTime {
   public:
    void add(Duration time) { recent_[count_++ % recent_.size()] = time; }
    std::size_t count() const { return count_; }
    Duration get() const;

   private:
    std::array<Duration, 3> recent_{};
    std::size_t count_ = 0;
  };

  Duration gain_of(std::size_t tokens, std::size_t batch) const;
  void deposit(Duration amount);

  JobTime decode_;
  JobTime draft_;
  JobTime forced_;
  std::size_t decodes_at_forced_ = 0;  ///< How many had been timed by the last of those.
  Duration balance_{};
};

}  // namespace calrt
