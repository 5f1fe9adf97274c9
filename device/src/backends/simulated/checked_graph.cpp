#include "backends/simulated/checked_graph.h"

#include <algorithm>

#include "backends/simulated/contract_check.h"
#include "backends/simulated/refuse.h"

namespace calrt {

CheckedGraph::CheckedGraph(GraphDescription description, const DeviceMemory& memory)
    : description_(std::move(description)) {
  for (const LoadedProgram& loaded : description_.programs) {
    if (loaded.program.kind == ProgramKind::Image && loaded.bytes.empty()) {
      refuse("the graph {}: its image {} came with no bytes", quote(description_.name),
             quote(loaded.program.file));
    }
  }
  place_tensors(memory);
  declare_registers();
  if (description_.language) {
    check_language_contract(description_);
    check_row_registers();
  }
}

const Tensor& CheckedGraph::tensor(std::size_t index) const {
  const std::size_t inputs = description_.inputs.size();
  return index < inputs ? description_.inputs[index] : description_.outputs[index - inputs];
}

void CheckedGraph::place_tensors(const DeviceMemory& memory) {
  const GraphDescription& graph = description_;
  std::vector<std::size_t> placed;
  std::uint64_t filled = 0;
  for (std::size_t i = 0; i < graph.inputs.size() + graph.outputs.size(); ++i) {
    const Tensor& next = tensor(i);
    const std::string what =
        fmt::format("the tensor {} in {}", quote(next.name), quote(graph.name));
    for (const Slot slot : {Slot::Ping, Slot::Pong}) {
      memory.check_reserved(what, graph.tensor_chip, next.range(slot));
      if (memory.weight_ranges(graph.tensor_chip).first_inside(next.range(slot))) {
        refuse("{}: it lies over weights", what);
      }
    }
    const bool is_logits = graph.language && i >= graph.inputs.size() &&
                           graph.language->logits_output == i - graph.inputs.size();
    if (!is_logits) filled += next.byte_size;
    if (filled > kMaxSimulatedTensorBytes) {
      refuse("{}: it brings the graph's tensors to {}, and the limit is {}", what,
             format_bytes(filled), format_bytes(kMaxSimulatedTensorBytes));
    }
    if (next.byte_size > 0) placed.push_back(i);
  }
  for (const Slot slot : {Slot::Ping, Slot::Pong}) {
    std::ranges::sort(placed, {}, [&](std::size_t i) { return tensor(i).range(slot).address; });
    for (std::size_t i = 1; i < placed.size(); ++i) {
      const Tensor& low = tensor(placed[i - 1]);
      const Tensor& high = tensor(placed[i]);
      if (low.range(slot).overlaps(high.range(slot))) {
        refuse("the graph {}: its tensors {} and {} overlap in the {} slot", quote(graph.name),
               quote(low.name), quote(high.name), to_string(slot));
      }
    }
    by_address_[static_cast<std::size_t>(slot)] = placed;
  }
}

void CheckedGraph::declare_registers() {
  for (const Csr& csr : description_.csrs) registers_.push_back({.offset = csr.offset});
  std::ranges::sort(registers_, {}, &Register::offset);
  const auto twice = std::ranges::adjacent_find(registers_, {}, &Register::offset);
  if (twice != registers_.end()) {
    refuse("the graph {}: it has two CSRs at offset {:#x}", quote(description_.name),
           twice->offset);
  }
}

void CheckedGraph::check_row_registers() const {
  std::vector<bool> taken(registers_.size());
  for (const RowCsrs& row : description_.language->rows) {
    for (const std::uint64_t offset : {row.new_tokens, row.total_tokens}) {
      const std::size_t index = find_register(offset);
      if (index == registers_.size() || taken[index]) {
        refuse("the graph {}: a KV row has no CSR of its own at offset {:#x}",
               quote(description_.name), offset);
      }
      taken[index] = true;
    }
  }
}

const Tensor* CheckedGraph::tensor_in(Slot slot, std::uint32_t chip, AddressRange range) const {
  if (chip != description_.tensor_chip) return nullptr;
  const std::vector<std::size_t>& placed = by_address_[static_cast<std::size_t>(slot)];
  const auto found = std::partition_point(placed.begin(), placed.end(), [&](std::size_t i) {
    const AddressRange own = tensor(i).range(slot);
    return own.address + own.size <= range.address;
  });
  if (found == placed.end() || !tensor(*found).range(slot).overlaps(range)) return nullptr;
  return &tensor(*found);
}

void CheckedGraph::check_stream(Slot slot) const {
  for (const LoadedProgram& loaded : description_.programs) {
    const Program& program = loaded.program;
    if (program.kind == ProgramKind::Stream && program.slot.value_or(slot) == slot) return;
  }
  refuse("a job on {}: no command stream was deployed for the {} slot; pass one to load()",
         quote(description_.name), to_string(slot));
}

std::size_t CheckedGraph::find_register(std::uint64_t offset) const {
  const auto found = std::ranges::lower_bound(registers_, offset, {}, &Register::offset);
  const bool declared = found != registers_.end() && found->offset == offset;
  return declared ? found - registers_.begin() : registers_.size();
}

void CheckedGraph::set_registers(std::span<const CsrValue> csrs) {
  for (Register& each : registers_) each = {.offset = each.offset};
  for (const CsrValue& csr : csrs) {
    const std::size_t index = find_register(csr.offset);
    if (index == registers_.size()) {
      refuse("a job on {}: the graph has no CSR at offset {:#x}", quote(description_.name),
             csr.offset);
    }
    if (registers_[index].is_set) {
      refuse("a job on {}: the CSR at offset {:#x} is set twice", quote(description_.name),
             csr.offset);
    }
    registers_[index] = {csr.offset, csr.value, true};
  }
}

std::uint32_t CheckedGraph::register_at(std::uint64_t offset) const {
  return registers_[find_register(offset)].value;
}

}  // namespace calrt
