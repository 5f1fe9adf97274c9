#pragma once

#include <algorithm>
#include <vector>

#include "calrt/device_io.h"

namespace calrt {

/// A client numbers every job that it sends, but the device only those that it takes.
class JobNumbers {
 public:
  struct Job {
    JobId on_device;  ///< The job, or if it never ran the last one before it that did, or 0.
    bool ran;
  };

  void add(bool taken) {
    ++last_;
    if (taken) return;
    if (gaps_.empty() || gaps_.back().last + 1 != last_) {
      gaps_.push_back({last_, last_, gaps_.empty() ? 0 : gaps_.back().dropped});
    }
    gaps_.back().last = last_;
    ++gaps_.back().dropped;
  }

  Job find(JobId job) const {
    const auto after = std::ranges::upper_bound(gaps_, job, {}, &Gap::first);
    if (after == gaps_.begin()) return {job, true};
    const Gap& gap = *std::prev(after);
    return {std::max(job, gap.last) - gap.dropped, job > gap.last};
  }

  std::size_t gap_count() const { return gaps_.size(); }

 private:
  struct Gap {
    JobId first;
    JobId last;
    std::uint64_t dropped;  ///< In this gap and all before it.
  };

  JobId last_ = 0;
  std::vector<Gap> gaps_;
};

}  // namespace calrt
