#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calrt/device/forwarding.h"

// A strict device for testing host code with no hardware. docs/testing.md has the full rules.
namespace calrt {

/// Once a history ends with `after`, the best tokens are `reply`, in order.
struct FakeReply {
  std::vector<Token> after;
  std::vector<Token> reply;
};

struct FakeFault {
  enum class Kind : std::uint8_t {
    Error,   ///< The job and those behind it fail: DeviceFailed.
    Hang,    ///< The job never ends: DeviceTimeout at the deadline, until reset().
    Nan,     ///< All the job's logits are NaN.
    Unplug,  ///< DeviceLost from the wait() for the job, until reset().
  };

  Kind kind = Kind::Error;
  std::uint64_t job = 1;  ///< Counted from 1 over the device's life, through reset() and attach().
  bool lasts = false;     ///< It also hits every later job that has no fault of its own.
};

/// A job as a test's own graph sees it. The spans last until the function returns.
struct FakeJob {
  const GraphDescription& graph;
  std::span<const CsrValue> csrs;
  std::vector<std::span<const std::byte>> inputs;  ///< In the manifest's order.
  std::vector<std::span<std::byte>> outputs;       ///< Filled with 0x7F to begin with.
};

struct FakeOptions {
  /// After each of these tokens, the best is the next one.
  std::vector<Token> follow;
  /// The longest match wins.
  std::vector<FakeReply> script;
  std::vector<FakeFault> faults;

  double job_ms = 0;     ///< How long a job takes.
  double link_mbps = 0;  ///< The link's speed in MB/s; 0 for no limit.
  /// Weights are checked for range and coverage, and every byte is read, but none is kept.
  bool discard_weights = false;

  /// The capabilities of the same names. Using one that is off is refused.
  bool strided_read = true;
  bool copy = true;
  bool keeps_kv = true;

  /// Functions to run in place of graphs, by submodel name. An exception fails the job.
  std::map<std::string, std::function<void(const FakeJob&)>> graphs;
  /// Gives the logits that follow a KV row's tokens, in place of the formula, `follow` and
  /// `script`. They are 0 to begin with.
  std::function<void(std::span<const Token> history, std::span<float> logits)> logits;

  /// How many of the latest calls calls() keeps.
  std::size_t log_size = 0;

  /// How long a job takes that has more than one token in a KV row; `job_ms` if empty.
  std::optional<double> prefill_ms;
};

/// One call of DeviceIo, refused or not. Fields that the call does not have are zero.
struct FakeCall {
  enum class Kind : std::uint8_t { Attach, Load, Write, Read, Copy, Submit, Wait, ResetRow, Reset };

  Kind kind = Kind::Attach;
  DeviceAddress from;          ///< Read, Copy.
  DeviceAddress to;            ///< Write, Copy.
  std::uint64_t size = 0;      ///< Write, Read, Copy.
  Stride stride;               ///< Read.
  std::string graph;           ///< Load, Submit: the submodel's name.
  Slot slot = Slot::Ping;      ///< Submit.
  std::vector<CsrValue> csrs;  ///< Submit.
  JobId job = 0;               ///< Wait; Submit, unless it was refused.
  std::uint32_t row = 0;       ///< ResetRow.
};

/// It throws DeviceRefused, at once, for any call that would corrupt a board. The logits that
/// follow a token are a fixed function of its KV row's history:
///
///     h = 2166136261
///     for each (token, position):  h = (h ^ token) * 16777619;  h = (h ^ position) * 16777619
///     best = (h >> 8) % vocabulary
///
/// `best` has logit 8 and the others lie in [-4, 4]. Every other byte of the output is 0x7F.
class FakeDevice final : public ForwardingDevice {
 public:
  /// InvalidArgument if the options contradict themselves or are out of range.
  explicit FakeDevice(FakeOptions options = {});

  // Any thread may call these, also while another drives the device.

  /// The latest `log_size` calls, oldest first.
  std::vector<FakeCall> calls() const;
  void clear_calls();

  /// The jobs accepted over the device's life: the count that faults go by.
  std::uint64_t job_count() const;

  /// The modelled time spent running jobs so far. A job starts when it is submitted or when the one
  /// before it ends, whichever is later, and takes `job_ms` or `prefill_ms`.
  std::chrono::nanoseconds busy_time() const;

 private:
  struct State;
  State& state() const;
};

}  // namespace calrt
