// Which rows of an Engine are to be warmed, and with what.
#include <algorithm>
#include <utility>

#include "engine/dispatcher.h"

namespace calrt {

void Dispatcher::order_warming(Device& device, std::uint32_t row, const EngineRequest& request) {
  // Nobody knows what a client keeps of a reply that it cancelled.
  if (!device.warms_ahead || !device.status.ready || !request.forecast || request.was_cut_short())
    return;
  const ChatForecast& chat = *request.forecast;
  device.rows[row].memory.order_next_prompt(request.reply());

  const auto has_sibling = [&](const Device& other) {
    return std::ranges::any_of(other.rows,
                               [&](const Row& each) { return each.memory.holds_sibling_of(chat); });
  };
  const auto has_opening = [&](const Row& each) {
    return !each.request && each.memory.holds_opening_of(chat);
  };
  const auto empty = std::ranges::find_if(
      device.rows, [](const Row& each) { return !each.request && each.memory.is_empty(); });
  if (empty != device.rows.end() && std::ranges::any_of(devices_, has_sibling) &&
      std::ranges::none_of(device.rows, has_opening)) {
    empty->memory.order_opening(request.forecast);
  }
}

std::optional<std::pair<std::uint32_t, WarmOrder>> Dispatcher::take_warm_order(std::size_t index) {
  const std::lock_guard lock(mutex_);
  Device& device = devices_[index];
  if (stopped_at_ || device.status.running > 0) return std::nullopt;
  const bool has_conversation_to_warm = std::ranges::any_of(device.rows, [](const Row& row) {
    return !row.memory.is_for_anyone && (row.memory.order || row.memory.is_warming);
  });
  for (std::uint32_t row = 0; row < device.rows.size(); ++row) {
    RowMemory& memory = device.rows[row].memory;
    if (!memory.order || (memory.is_for_anyone && has_conversation_to_warm)) continue;
    memory.is_warming = true;
    return std::pair(row, *std::exchange(memory.order, std::nullopt));
  }
  return std::nullopt;
}

void Dispatcher::report_warming(std::size_t device, std::uint32_t row,
                                const WarmingReport& report) {
  const std::lock_guard lock(mutex_);
  totals_.warmed_tokens += report.new_tokens;
  RowMemory& memory = devices_[device].rows[row].memory;
  // A request has been given the row since, or the device went down.
  if (!memory.is_warming) return;
  memory.cached.assign(report.cached.begin(), report.cached.end());
  memory.is_warming = report.goes_on;
  memory.is_for_anyone = report.is_opening;
}

}  // namespace calrt
