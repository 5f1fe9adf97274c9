#include "text/jinja/budget.h"

#include "support/fail.h"
#include "text/text.h"

namespace calrt::jinja {
namespace {

struct Account {
  std::int64_t max_steps = kMaxSteps;
  std::int64_t work = 0;  ///< In bytes, of which kBytesPerStep make a step.
  std::int64_t memory = 0;
  int depth = 0;
};

constinit thread_local Account account;

}  // namespace

void start_budget(std::int64_t max_steps) { account = {.max_steps = max_steps}; }

void spend_steps(std::size_t steps) { spend_bytes(steps * kBytesPerStep); }

void spend_bytes(std::size_t bytes) {
  account.work += static_cast<std::int64_t>(bytes);
  if (account.work > account.max_steps * kBytesPerStep) {
    fail(ErrorCode::LimitExceeded, "rendering takes more than {} steps", account.max_steps);
  }
}

void claim_memory(std::size_t bytes) {
  if (bytes > static_cast<std::size_t>(kMaxMemoryBytes - account.memory)) {
    fail(ErrorCode::LimitExceeded, "rendering needs more than {} of memory",
         format_bytes(kMaxMemoryBytes));
  }
  account.memory += static_cast<std::int64_t>(bytes);
}

void release_memory(std::size_t bytes) noexcept {
  account.memory -= static_cast<std::int64_t>(bytes);
}

Descent::Descent(int max_depth) {
  if (account.depth >= max_depth) {
    fail(ErrorCode::LimitExceeded, "the template nests more than {} deep", max_depth);
  }
  ++account.depth;
}

Descent::~Descent() { --account.depth; }

}  // namespace calrt::jinja
