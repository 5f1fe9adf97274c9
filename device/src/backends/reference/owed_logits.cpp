#include "backends/reference/owed_logits.h"

#include <algorithm>

#include "backends/simulated/sparse_memory.h"

namespace calrt {
namespace {

/// Who reads one row of many goes on to the next, and rows computed together share one pass over
/// the output matrix.
constexpr std::size_t kLogitRowsAtOnce = 18;

bool touches(AddressRange extent, Stride stride, std::uint64_t tensor, const LogitsLayout& layout,
             std::uint32_t row) {
  const std::uint64_t first = tensor + layout.offset_of(row, 0);
  const std::uint64_t end =
      tensor + layout.offset_of(row, layout.width - 1) + element_size(layout.type);
  if (!extent.overlaps({first, end - first})) return false;
  if (!layout.tiled || stride.is_contiguous() || stride.step != kTileBytes) return true;
  // Both repeat with each tile, so one of them must start within a run of the other.
  return (first - extent.address) % kTileBytes < stride.run ||
         (extent.address - first) % kTileBytes < kTileRowBytes;
}

}  // namespace

void OwedLogits::owe(const SimulatedJob& job, std::span<const float> states) {
  const std::optional<std::uint32_t> output = job.graph->language->logits_output;
  if (!output) return;
  const Tensor& tensor = job.graph->outputs[*output];
  const DeviceAddress at = job.address_of(tensor);
  auto debt = std::ranges::find(debts_, at, &Debt::tensor);
  if (debt == debts_.end()) debt = debts_.emplace(debt);
  debt->rows.clear();
  settle(at, tensor.range(job.slot).size);  // Or an older job's rows could land on this one's.

  debt->job.graph = job.graph;
  debt->job.slot = job.slot;
  debt->tensor = at;
  debt->states.assign(states.begin(), states.end());
  std::size_t state = 0;
  for (const RowWork& work : job.rows) {
    for (std::size_t index = 0; index < work.tokens.size(); ++index) {
      if (const auto row = job.logits_row(work, index)) debt->rows.push_back({*row, state});
      state += model_.shape().hidden_size;
    }
  }
  // These are always read, so they count as the job's time.
  while (job.is_decode && !debt->rows.empty()) pay(*debt, 0);
}

void OwedLogits::settle(DeviceAddress at, std::uint64_t size, Stride stride) {
  const AddressRange extent{at.address, extent_of(size, stride)};
  for (Debt& debt : debts_) {
    for (std::size_t index = 0; debt.tensor.chip == at.chip && index < debt.rows.size();) {
      const LogitsLayout& layout = debt.job.graph->language->logits;
      if (touches(extent, stride, debt.tensor.address, layout, debt.rows[index].number)) {
        pay(debt, index);
      } else {
        ++index;
      }
    }
  }
}

void OwedLogits::settle_all() {
  for (Debt& debt : debts_) {
    while (!debt.rows.empty()) pay(debt, 0);
  }
}

void OwedLogits::pay(Debt& debt, std::size_t first) {
  const ModelShape& shape = model_.shape();
  const auto begin = debt.rows.begin() + static_cast<std::ptrdiff_t>(first);
  const std::span<const Row> rows(begin, std::min(kLogitRowsAtOnce, debt.rows.size() - first));
  gathered_.clear();
  for (const Row& row : rows) {
    const float* state = &debt.states[row.state];
    gathered_.insert(gathered_.end(), state, state + shape.hidden_size);
  }
  const std::span<const float> logits = model_.logits_of(gathered_);
  for (std::size_t index = 0; index < rows.size(); ++index) {
    write_(debt.job, rows[index].number,
           logits.subspan(index * shape.vocabulary, shape.vocabulary));
  }
  debt.rows.erase(begin, begin + static_cast<std::ptrdiff_t>(rows.size()));
}

}  // namespace calrt
