#pragma once

#include <memory>
#include <vector>

#include "engine/dispatcher.h"

namespace calrt {

/// Carries out one device's orders to warm rows, as idle work of its Scheduler. To the dispatcher
/// such a row stays free, and holds what has been prefilled so far.
class Warmer {
 public:
  /// The arguments must outlive the object.
  Warmer(const Executor& executor, Scheduler& scheduler, Dispatcher& dispatcher, std::size_t device)
      : executor_(executor),
        scheduler_(scheduler),
        dispatcher_(dispatcher),
        device_(device),
        rows_(executor.kv_rows()) {}

  /// Works out the tokens of the next order, which may take milliseconds. False if there is none.
  bool prepare_next();
  /// Starts what was prepared, unless a request has taken its row meanwhile.
  void start_prepared();

  /// Tells the dispatcher how far each row has come, and lets go of the work that has departed.
  void report();
  /// Ends the work in a row, if there is any. What it has prefilled stays.
  void give_way(std::uint32_t row);
  void stop();

 private:
  struct Work {
    std::unique_ptr<Task> task;
    bool is_opening = false;
    std::size_t reported = 0;  ///< The row's length at the last report.
  };

  Work plan(const WarmOrder& order, std::span<const Token> cached) const;

  const Executor& executor_;
  Scheduler& scheduler_;
  Dispatcher& dispatcher_;
  std::size_t device_;
  std::vector<Work> rows_;
  std::optional<std::pair<std::uint32_t, Work>> prepared_;
};

}  // namespace calrt
