#include "grammar/compile_turn.h"

#include <chrono>
#include <utility>

#include "support/fail.h"

namespace calrt {

void Turns::take() {
  constexpr std::chrono::seconds kLongestWait{30};
  std::unique_lock lock(mutex_);
  if (!freed_.wait_for(lock, kLongestWait, [&] { return free_ > 0; })) {
    fail(ErrorCode::QueueFull, "too many constraints are being compiled; try again later");
  }
  --free_;
}

void Turns::give_back() {
  const std::lock_guard lock(mutex_);
  ++free_;
  freed_.notify_one();
}

CompileTurn::CompileTurn() {
  static Turns short_ones(kShortAtOnce);
  change_to(&short_ones);
}

void CompileTurn::become_long() {
  static Turns long_ones(1);
  change_to(&long_ones);
}

CompileTurn::~CompileTurn() {
  if (held_ != nullptr) held_->give_back();
}

void CompileTurn::change_to(Turns* turns) {
  if (held_ != nullptr) std::exchange(held_, nullptr)->give_back();
  turns->take();
  held_ = turns;
}

}  // namespace calrt
