#include "bindings/python/interpreter.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <thread>
#include <utility>

#include "runtime/fault_policy.h"
#include "support/fail.h"

namespace calrt::python {
namespace {

thread_local Waiting* current_wait = nullptr;
thread_local int own_visits = 0;
std::atomic<bool> exiting = false;
/// Threads of the libraries' own that are in Python, or on their way there.
std::atomic<int> visitors = 0;
unsigned forks = 0;

/// Python ends a thread with pthread_exit(). This stops the unwinding before any C++ frame.
template <typename Call>
auto or_sleep_for_good(const Call& call) {
  struct Sleeper {
    bool has_returned = false;
    ~Sleeper() {
      while (!has_returned) ::pause();
    }
  } sleeper;
  const auto result = call();
  sleeper.has_returned = true;
  return result;
}

void begin_exit() {
  exiting = true;
  without_gil([] {
    const auto deadline = std::chrono::steady_clock::now() + kStopGrace;
    while (visitors > 0 && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  });
}

}  // namespace

nb::handle imported(const char* module, const char* name) {
  return nb::object(nb::module_::import_(module).attr(name)).release();
}

nb::object call_python_with(nb::handle function, std::span<PyObject* const> arguments) {
  PyObject* result = or_sleep_for_good([&] {
    return PyObject_Vectorcall(function.ptr(), arguments.data(), arguments.size(), nullptr);
  });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

bool with_gil(const std::function<void()>& work) {
  struct Visit {
    int count = current_wait == nullptr ? 1 : 0;
    std::optional<PyGILState_STATE> state;
    ~Visit() {
      if (state) PyGILState_Release(*state);
      visitors -= count;
      own_visits -= count;
    }
  } visit;
  visitors += visit.count;
  own_visits += visit.count;
  if (visit.count > 0 && exiting) return false;
  visit.state = or_sleep_for_good(PyGILState_Ensure);
  work();
  return true;
}

bool is_visitor() { return own_visits > 0; }
bool is_exiting() { return exiting; }

void watch_for_exit_and_forks() {
  call_python(imported("atexit", "register"), nb::cpp_function(begin_exit));
  ::pthread_atfork(nullptr, nullptr, [] {
    visitors = 0;
    ++forks;
  });
}

Origin::Origin() : forks_(forks) {}

bool Origin::is_here() const { return forks_ == forks; }

void Origin::require_here(const char* noun) const {
  if (is_here()) return;
  fail(ErrorCode::InvalidArgument,
       "the {} was opened before this process forked, and is the parent's; open one in this "
       "process, or use threads",
       noun);
}

Waiting::Waiting(std::chrono::milliseconds grace)
    : grace_(grace),
      outer_(std::exchange(current_wait, this)),
      thread_(PyEval_SaveThread()),
      watch_([this] { return is_interrupted() && Clock::now() >= give_up_at_; }) {}

Waiting::~Waiting() { current_wait = outer_; }

Waiting* Waiting::current() { return current_wait; }

bool Waiting::is_interrupted() {
  if (interruption_) return true;
  const auto now = Clock::now();
  if (next_look_ && now < *next_look_) return false;
  // Most waits are over before the second call, and never pay for the GIL.
  if (!std::exchange(next_look_, now + WaitWatch::kInterval / 2)) return false;
  with_gil([&] {
    try {
      flush_logs();
      if (or_sleep_for_good(PyErr_CheckSignals) != 0) throw nb::python_error();
    } catch (...) {
      interruption_ = std::current_exception();
      give_up_at_ = now + grace_;
    }
  });
  return interruption_ != nullptr;
}

void Waiting::interrupt(std::exception_ptr exception) {
  if (!interruption_) interruption_ = std::move(exception);
  give_up_at_ = {};
}

void Waiting::finish(const std::exception_ptr& failure) {
  or_sleep_for_good([this] {
    PyEval_RestoreThread(thread_);
    return true;
  });
  flush_logs();
  if (interruption_) std::rethrow_exception(interruption_);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace calrt::python
