#include "schedule/warming.h"

#include <algorithm>

namespace calrt {

bool leads_to(std::span<const Token> cached, std::span<const Token> prompt) {
  return !cached.empty() && std::ranges::mismatch(cached, prompt).in1 == cached.end();
}

std::unique_ptr<Task> make_warming(std::vector<Token> prompt, const Executor& executor) try {
  const auto limits = ModelLimits::of(executor.plan(), executor.runtime().capabilities(), 0);
  auto task = std::make_unique<Task>(
      Completion({.prompt = std::move(prompt), .max_new_tokens = 0}, limits, {}), 0);
  task->is_idle_work = true;
  return task;
} catch (const Error&) {
  return nullptr;
}

}  // namespace calrt
