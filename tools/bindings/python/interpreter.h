#pragma once

#include <array>
#include <chrono>
#include <exception>
#include <functional>
#include <optional>
#include <span>
#include <type_traits>

#include "bindings/python/bindings.h"
#include "support/wait_watch.h"

// Leaving Python to wait, and entering it from C++. Two rules rule out deadlock and crashes:
//
// - A thread that has the GIL never waits for another thread. That includes destructors that join.
// - Python code is run through call_python(), and the GIL is taken and given only here. Python ends
//   a daemon thread that asks for the GIL during its exit, which C++ frames do not survive, so
//   these functions make it sleep for good instead.
namespace calrt::python {

/// An attribute of a module, kept for the life of the process.
nb::handle imported(const char* module, const char* name);

nb::object call_python_with(nb::handle function, std::span<PyObject* const> arguments);

/// Calls a function on Python objects. The caller has the GIL.
template <typename... Objects>
nb::object call_python(nb::handle function, const Objects&... arguments) {
  return call_python_with(function, std::array<PyObject*, sizeof...(Objects)>{arguments.ptr()...});
}

/// Runs `work` with the GIL, from a thread that lacks it. Once Python is exiting, a thread that is
/// not inside without_gil() is turned away, and gets false.
bool with_gil(const std::function<void()>& work);

/// Whether this is a thread of the libraries' own, inside with_gil().
bool is_visitor();

/// Whether Python's exit has begun.
bool is_exiting();
void watch_for_exit_and_forks();

/// The process in which something was made. A forked child shares the parent's connections and
/// files, and has none of its threads.
class Origin {
 public:
  Origin();

  bool is_here() const;
  /// InvalidArgument in a forked child.
  void require_here(const char* noun) const;

 private:
  unsigned forks_;
};

/// The state of one without_gil().
class Waiting {
 public:
  explicit Waiting(std::chrono::milliseconds grace);
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;
  ~Waiting();

  /// This thread's, or null.
  static Waiting* current();

  /// Whether the wait should end. Now and then it runs signal handlers and hands over logs.
  bool is_interrupted();

  /// Ends the wait with a Python exception, in place of whatever the C++ code makes of it.
  void interrupt(std::exception_ptr exception);

  /// Takes the GIL back, and throws the interruption or else `failure`, if there is one.
  void finish(const std::exception_ptr& failure);

 private:
  using Clock = std::chrono::steady_clock;

  std::chrono::milliseconds grace_;
  Waiting* outer_;
  PyThreadState* thread_;
  std::exception_ptr interruption_;
  std::optional<Clock::time_point> next_look_;
  Clock::time_point give_up_at_;
  WaitWatch watch_;
};

/// Runs `work`, which touches no Python object, while other Python threads run. After Ctrl-C,
/// Waiting::current()->is_interrupted() is true, and `grace` later so is WaitWatch::given_up(),
/// which devices ask. The KeyboardInterrupt is raised once `work` has returned or thrown.
template <typename Work>
auto without_gil(const Work& work, std::chrono::milliseconds grace = {}) {
  if constexpr (std::is_void_v<decltype(work())>) {
    Waiting waiting(grace);
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();
    }
    waiting.finish(failure);
  } else {
    std::optional<decltype(work())> result;
    without_gil([&] { result.emplace(work()); }, grace);
    return std::move(*result);  // NOLINT(bugprone-unchecked-optional-access): or it has thrown.
  }
}

/// Hands the libraries' messages so far to `logging`. The caller has the GIL.
void flush_logs();

}  // namespace calrt::python
