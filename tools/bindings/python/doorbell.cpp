#include "bindings/python/doorbell.h"

#include <sys/eventfd.h>

#include <mutex>
#include <utility>

#include "files/descriptor.h"
#include "support/fail.h"

namespace calrt::python {

struct Doorbell::State {
  Descriptor event{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  std::mutex mutex;
  std::vector<std::uint64_t> rung;
};

Doorbell::Doorbell() : state_(std::make_shared<State>()) {
  if (descriptor() >= 0) return;
  fail(ErrorCode::Io, "cannot make an eventfd to wait on: {}", system_message());
}

int Doorbell::descriptor() const { return state_->event.get(); }

void Doorbell::ring(std::uint64_t waiter) const {
  const std::scoped_lock lock(state_->mutex);
  state_->rung.push_back(waiter);
  if (state_->rung.size() == 1) ::eventfd_write(descriptor(), 1);
}

std::vector<std::uint64_t> Doorbell::answer() {
  const std::scoped_lock lock(state_->mutex);
  eventfd_t count = 0;
  ::eventfd_read(descriptor(), &count);
  return std::exchange(state_->rung, {});
}

}  // namespace calrt::python
