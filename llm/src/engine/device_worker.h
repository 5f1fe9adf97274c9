#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "engine/dispatcher.h"
#include "schedule/job_choice.h"

namespace calrt {

/// Drives one device for an Engine. Row r's sequence id is r.
class DeviceWorker {
 public:
  /// `dispatcher` must outlive the object.
  DeviceWorker(Executor executor, Dispatcher& dispatcher, const EngineOptions& options);

  /// The thread's body. It returns when the dispatcher stops.
  void run();

 private:
  struct Running {
    Assignment assignment;
    std::uint32_t submitted = 0;  ///< The tokens of its history that jobs have taken.
    std::uint64_t last_served = 0;
    std::chrono::nanoseconds device_time_before{};

    EngineRequest& request() const { return *assignment.request; }
    std::span<const Token> pending() const {
      return request().completion.history().subspan(submitted);
    }
  };

  /// A job in flight. Result i is for `members[i]`.
  struct Flight {
    struct Member {
      std::optional<std::uint32_t> row;  ///< Empty once its request has gone.
      bool wants_token = false;
    };
    Step step;
    Phase phase;
    std::vector<Member> members;
  };

  /// Returns false once the engine stops.
  bool take_arrivals();
  void work();
  void idle();

  bool start_job();
  Step start_prefill(std::uint32_t row, std::vector<Flight::Member>& members);
  Step start_decode(std::vector<Flight::Member>& members);
  void finish_job();
  void take_token(std::uint32_t row, const Step& step, std::size_t result);

  /// Takes a request off its row.
  Running release(std::uint32_t row);
  void finish_request(std::uint32_t row, const std::optional<Error>& failure = {});

  void handle_fault(const Error& fault);
  void recover();

  Executor executor_;
  Dispatcher& dispatcher_;
  std::size_t index_;
  std::size_t max_flights_;
  std::chrono::milliseconds probe_interval_;
  std::uint32_t faults_of_a_suspect_;

  std::vector<std::optional<Running>> rows_;
  std::deque<Flight> flights_;
  std::uint64_t jobs_started_ = 0;
  bool last_was_decode_ = false;
  std::uint32_t faults_since_last_job_ = 0;
  bool is_down_ = false;
  std::chrono::milliseconds recovery_pause_{};

  // Scratch.
  std::vector<Assignment> arrivals_;
  std::vector<Demand> demands_;
  std::vector<std::size_t> chosen_;
  std::vector<DecodeToken> batch_;
};

}  // namespace calrt
