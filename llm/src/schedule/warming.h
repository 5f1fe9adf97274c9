#pragma once

#include <memory>
#include <span>
#include <vector>

#include "schedule/task.h"

// Prefilling a prompt that nobody has sent yet.
namespace calrt {

/// Not where no KV lasts, nor in a recording, whose calls would depend on how long a person paused.
inline bool can_warm(const DeviceCapabilities& device) {
  return device.keeps_kv && !device.repeatable;
}

/// Whether `prompt` goes on from all that a row holds, and so needs no warming.
bool leads_to(std::span<const Token> cached, std::span<const Token> prompt);

/// Idle work that puts `prompt` into a KV row. Null if that is empty, or no request could have it.
std::unique_ptr<Task> make_warming(std::vector<Token> prompt, const Executor& executor);

}  // namespace calrt
