#pragma once

#include <array>
#include <cstring>
#include <random>

#include "calrt/device/fake.h"
#include "calrt/device/forwarding.h"

namespace calrt::test {

/// A job that holds this token is refused. No position is as large.
inline constexpr Token kRefusedToken = 299;

struct Trouble {
  std::uint32_t seed = 0;
  /// One call in this many breaks the device down, and one reset in four then fails; 0 for never.
  std::uint32_t calls_per_breakdown = 0;
  /// Whether a refusal surfaces at the next wait, as it does over a link.
  bool refuses_late = false;
  std::chrono::milliseconds decode_time{};
  std::chrono::milliseconds prefill_time{};
};

/// Adds to a fake the faults that it has no option for, and a clock that only jobs advance.
class TroubledDevice final : public ForwardingDevice {
 public:
  TroubledDevice(const FakeOptions& fake, const Trouble& trouble)
      : ForwardingDevice(std::make_shared<FakeDevice>(fake)),
        trouble_(trouble),
        random_(trouble.seed) {}

  void write(DeviceAddress to, std::span<const std::byte> bytes) override {
    meet_trouble();
    // Weights come in larger pieces than a job's words.
    for (std::size_t at = 0; bytes.size() < 1024 && at < bytes.size(); at += sizeof(Token)) {
      holds_refused_token_ |= std::memcmp(&bytes[at], &kRefusedToken, sizeof(Token)) == 0;
    }
    inner().write(to, bytes);
  }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    meet_trouble();
    inner().read(from, bytes, stride);
  }
  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override {
    meet_trouble();
    if (std::exchange(holds_refused_token_, false)) {
      if (!trouble_.refuses_late) throw Error(ErrorCode::DeviceRefused, "not that token");
      owes_refusal_ = true;
    }
    const JobId job = inner().submit(graph, slot, csrs);
    // The first register is a row's count of new tokens.
    durations_[job % 2] = csrs[0].value > 1 ? trouble_.prefill_time : trouble_.decode_time;
    return job;
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override {
    meet_trouble();
    if (owes_refusal_) throw Error(ErrorCode::DeviceRefused, "not that token");
    now += durations_[job % 2];
    inner().wait(job, timeout);
  }
  bool attach(const PackageDescription& package) override {
    holds_refused_token_ = owes_refusal_ = false;
    return inner().attach(package);
  }
  void reset() override {
    if (is_broken_ && random_() % 4 == 0) throw Error(ErrorCode::DeviceLost, "still gone");
    is_broken_ = false;
    inner().reset();
  }

  bool is_troubled = false;
  std::chrono::nanoseconds now{};

 private:
  void meet_trouble() {
    is_broken_ |= is_troubled && trouble_.calls_per_breakdown > 0 &&
                  random_() % trouble_.calls_per_breakdown == 0;
    if (!is_broken_) return;
    throw Error(random_() % 2 == 0 ? ErrorCode::DeviceLost : ErrorCode::DeviceTimeout, "gone");
  }

  Trouble trouble_;
  std::mt19937 random_;
  std::array<std::chrono::nanoseconds, 2> durations_{};
  bool is_broken_ = false;
  bool holds_refused_token_ = false;
  bool owes_refusal_ = false;
};

}  // namespace calrt::test
