#include "engine/warmer.h"

#include <algorithm>
#include <utility>

#include "schedule/warming.h"

namespace calrt {

bool Warmer::prepare_next() {
  const auto next = dispatcher_.take_warm_order(device_);
  if (!next) return false;
  prepared_.emplace(next->first, plan(next->second, scheduler_.cached(next->first)));
  return true;
}

Warmer::Work Warmer::plan(const WarmOrder& order, std::span<const Token> cached) const {
  if (!order.reply) return {make_warming(order.chat->opening(), executor_), true};
  std::vector<Token> prompt = order.chat->next_prompt(*order.reply);
  if (leads_to(cached, prompt)) return {};
  // A row that cannot be rewound serves only prompts that go on from all of it. Where the next is
  // likely another chat's, their common opening is worth more than the rest of this one.
  if (order.is_contended && !executor_.can_rewind()) {
    std::vector<Token> opening = order.chat->opening();
    if (2 * opening.size() >= prompt.size())
      return {make_warming(std::move(opening), executor_), true};
  }
  return {make_warming(std::move(prompt), executor_)};
}

void Warmer::start_prepared() {
  if (!prepared_) return;
  auto [row, work] = *std::exchange(prepared_, std::nullopt);
  if (!scheduler_.is_free(row)) return;
  if (!work.task) return dispatcher_.report_warming(device_, row, {scheduler_.cached(row)});
  scheduler_.admit(*work.task, row);
  work.reported = scheduler_.cached(row).size();
  rows_[row] = std::move(work);
}

void Warmer::report() {
  std::erase_if(scheduler_.departures(),
                [](const Departure& departure) { return departure.task->is_idle_work; });
  for (std::uint32_t row = 0; row < rows_.size(); ++row) {
    Work& work = rows_[row];
    if (!work.task) continue;
    const std::span<const Token> cached = scheduler_.cached(row);
    const bool goes_on = !scheduler_.is_free(row);
    const std::size_t before = std::exchange(work.reported, cached.size());
    dispatcher_.report_warming(
        device_, row,
        {cached, cached.size() - std::min(before, cached.size()), goes_on, work.is_opening});
    if (!goes_on) work = {};
  }
}

void Warmer::give_way(std::uint32_t row) {
  if (!rows_[row].task) return;
  if (!scheduler_.is_free(row)) scheduler_.withdraw(row);
  report();
}

void Warmer::stop() {
  prepared_.reset();
  for (std::uint32_t row = 0; row < rows_.size(); ++row) give_way(row);
}

}  // namespace calrt
