#include "grammar/compile_turn.h"

#include <chrono>
#include <utility>

#include "support/fail.h"

namespace calrt {
namespace {

Turns& long_turns() {
  static Turns turns(1);
  return turns;
}

}  // namespace

void Turns::take() {
  constexpr std::chrono::seconds kLongestWait{30};
  std::unique_lock lock(mutex_);
  if (!freed_.wait_for(lock, kLongestWait, [&] { return free_ > 0; })) {
    fail(ErrorCode::QueueFull, "too many constraints are being compiled; try again later");
  }
  --free_;
}

bool Turns::try_take() {
  const std::lock_guard lock(mutex_);
  if (free_ == 0) return false;
  --free_;
  return true;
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

void CompileTurn::become_long() { change_to(&long_turns()); }

bool CompileTurn::try_to_become_long() {
  if (!long_turns().try_take()) return false;
  std::exchange(held_, &long_turns())->give_back();
  return true;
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
