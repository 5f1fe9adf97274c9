#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "bindings/python/interpreter.h"
#include "support/fail.h"

namespace calrt::python {

/// What a Python object has open. A call keeps a copy of the pointer, so that any thread may close
/// it meanwhile. Its own calls need the GIL.
/// In a forked child the state is neither used nor destroyed.
template <typename State>
class Closable {
 public:
  Closable(const char* noun, std::shared_ptr<State> state)
      : noun_(noun), state_(std::move(state)) {}
  Closable(const Closable&) = delete;
  Closable& operator=(const Closable&) = delete;
  ~Closable() { close(); }

  /// A share that outlives a close(). InvalidArgument once it is closed, and in a forked child.
  std::shared_ptr<State> open() const {
    origin_.require_here(noun_);
    if (!state_) fail(ErrorCode::InvalidArgument, "the {} is closed; open another", noun_);
    return state_;
  }

  /// Gives the state to wind up, or null if there is nothing to do.
  std::shared_ptr<State> close() {
    if (state_ && !origin_.is_here()) {
      static auto* const inherited = new std::vector<std::shared_ptr<State>>;
      inherited->push_back(std::move(state_));
    }
    return std::exchange(state_, {});
  }

 private:
  const char* noun_;
  std::shared_ptr<State> state_;
  Origin origin_;
};

}  // namespace calrt::python
