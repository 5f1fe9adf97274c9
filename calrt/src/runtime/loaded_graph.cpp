#include "runtime/loaded_graph.h"

#include <algorithm>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {

const Submodel& submodel_named(const Calbin& package, std::string_view name) {
  return package.submodels[index_named(package.submodels, name, "submodel", nullptr)];
}

std::size_t input_named(const Submodel& submodel, std::string_view name) {
  return index_named(submodel.inputs, name, "input", &submodel);
}

std::size_t output_named(const Submodel& submodel, std::string_view name) {
  return index_named(submodel.outputs, name, "output", &submodel);
}

LoadedGraph::LoadedGraph(const Submodel& submodel, std::optional<LanguageContract> language)
    : submodel_(submodel),
      language_(std::move(language)),
      chip_(submodel.tensor_chip()),
      footprints_{Footprint(submodel, Slot::Ping), Footprint(submodel, Slot::Pong)} {
  for (const Csr& csr : submodel.csrs) csr_offsets_.push_back(csr.offset);
  std::ranges::sort(csr_offsets_);
  for (auto& writers : writers_) writers.resize(submodel.outputs.size());
}

void LoadedGraph::check_csrs(std::span<const CsrValue> csrs) {
  given_csrs_.assign(csr_offsets_.size(), false);
  for (const CsrValue& csr : csrs) {
    const auto found = std::ranges::lower_bound(csr_offsets_, csr.offset);
    if (found == csr_offsets_.end() || *found != csr.offset) {
      fail(ErrorCode::InvalidArgument,
           "{} has no CSR at offset {:#x}; take one from Submodel::csrs", quote(submodel_.name),
           csr.offset);
    }
    const auto index = static_cast<std::size_t>(found - csr_offsets_.begin());
    if (given_csrs_[index]) {
      fail(ErrorCode::InvalidArgument, "the CSR at offset {:#x} is given twice", csr.offset);
    }
    given_csrs_[index] = true;
  }
}

bool LoadedGraph::would_lose_output(Slot slot, std::uint64_t serial,
                                    const Footprint& footprint) const {
  for (std::size_t output = 0; output < submodel_.outputs.size(); ++output) {
    if (holds(slot, output, serial) &&
        footprint.overlaps(chip_, submodel_.outputs[output].range(slot))) {
      return true;
    }
  }
  return false;
}

void LoadedGraph::hold_outputs(Slot slot, std::uint64_t serial) {
  std::ranges::fill(writers_[static_cast<int>(slot)], serial);
}

void LoadedGraph::lose_outputs_under(const Footprint& footprint) {
  for (const Slot slot : {Slot::Ping, Slot::Pong}) {
    for (std::size_t output = 0; output < submodel_.outputs.size(); ++output) {
      if (footprint.overlaps(chip_, submodel_.outputs[output].range(slot))) {
        writers_[static_cast<int>(slot)][output] = 0;
      }
    }
  }
}

}  // namespace calrt
