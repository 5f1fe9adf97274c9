#include "builder/package_layout.h"

#include <algorithm>
#include <set>

#include "builder/require.h"
#include "package/manifest_writer.h"
#include "support/checked.h"
#include "text/text.h"

namespace calrt {
namespace {

// Where the vendor's compiler puts things in the packages that have been seen.
constexpr AddressRange kSeenDram{0xC0000000, 12'860'067'840};
constexpr std::uint64_t kSeenFirstCsr = 0x1104;

constexpr std::uint64_t kTensorAlignment = 4096;
constexpr std::uint64_t kMaxBuiltBytes = 1ULL << 39;
constexpr std::size_t kMaxBuiltName = 200;

/// Hands out DRAM addresses, none twice.
class AddressCursor {
 public:
  std::uint64_t take(std::uint64_t size) {
    require_of_spec(
        size <= kMaxBuiltBytes - used_,
        fmt::format("it would need over {} on a chiplet", format_bytes(kMaxBuiltBytes)));
    const std::uint64_t address = kSeenDram.address + used_;
    used_ += (size + kTensorAlignment - 1) / kTensorAlignment * kTensorAlignment;
    return address;
  }

  AddressRange reservation() const { return {kSeenDram.address, std::max(kSeenDram.size, used_)}; }

 private:
  std::uint64_t used_ = 0;
};

/// A name is one field of a manifest line.
void claim_name(std::set<std::string>& taken, const std::string& name) {
  require_of_spec(
      !name.empty() && name.size() <= kMaxBuiltName && name.find(' ') == std::string::npos &&
          printable(name) == name,
      fmt::format("the name {} must be one word of at most {} bytes", quote(name), kMaxBuiltName));
  require_of_spec(taken.insert(name).second, fmt::format("the name {} is taken", quote(name)));
}

Tensor place_tensor(const TensorSpec& spec, bool shared_slots, AddressCursor& cursor) {
  const std::uint64_t size =
      checked_product(element_size(spec.type), spec.shape).value_or(UINT64_MAX);
  require_of_spec(
      size > 0 && !spec.shape.empty(),
      fmt::format("the tensor {} needs a type and a shape with no 0", quote(spec.name)));
  const std::uint64_t ping = cursor.take(size);
  return {.name = spec.name,
          .shape = spec.shape,
          .type = spec.type,
          .type_name = std::string(to_string(spec.type)),
          .addresses = {ping, shared_slots ? ping : cursor.take(size)},
          .byte_size = size};
}

Submodel place_graph(const PackageSpec& spec, const GraphSpec& graph, AddressCursor& cursor) {
  Submodel submodel{.name = graph.name,
                    .architecture = "synthetic",
                    .type = graph.type,
                    .batch_size = spec.batch_size,
                    .chip_mode = spec.chips > 1 ? "mchip" : "schip",
                    .units = {"cpu", "ccu"},
                    .stack_location = "dram",
                    .programs = placeholder_programs(spec.chips)};
  std::set<std::string> types;
  claim_name(types, graph.type);
  std::set<std::string> names;
  for (const std::string& csr : graph.csrs) {
    claim_name(names, csr);
    submodel.csrs.push_back({csr, kSeenFirstCsr + sizeof(std::uint32_t) * submodel.csrs.size()});
  }
  for (const TensorSpec& input : graph.inputs) {
    claim_name(names, input.name);
    submodel.inputs.push_back(place_tensor(input, spec.shared_slots, cursor));
  }
  for (const TensorSpec& output : graph.outputs) {
    claim_name(names, output.name);
    submodel.outputs.push_back(place_tensor(output, spec.shared_slots, cursor));
  }
  return submodel;
}

}  // namespace

Calbin lay_out_package(const PackageSpec& spec) {
  require_in_range("chips", spec.chips, kMaxChips);
  require_of_spec(!spec.graphs.empty(), "it needs a graph");
  Calbin package{.compiler_version = std::string(kSyntheticCompiler),
                 .targets = {"synthetic"},
                 .architecture = "synthetic",
                 .type = spec.graphs[0].type.starts_with("llm") ? "llm" : "generic",
                 .batch_size = spec.batch_size,
                 .max_sequence_length = spec.max_sequence_length,
                 .settings = spec.settings};
  std::set<std::string> names{".", "..", std::string(kModelManifest), std::string(kSettingsFile)};
  AddressCursor cursor;
  const AddressRange weights{cursor.take(spec.weight_bytes), spec.weight_bytes};
  for (std::uint32_t chip = 0; chip < spec.chips && weights.size > 0; ++chip) {
    package.weights.push_back({.file = fmt::format("param_blk{}.bin", chip),
                               .range = weights,
                               .chips = ChipMask().set(chip)});
    names.insert(package.weights.back().file);
  }
  for (const GraphSpec& graph : spec.graphs) {
    claim_name(names, graph.name);
    require_of_spec(graph.name.find('/') == std::string::npos,
                    fmt::format("the graph name {} must be a folder's name", quote(graph.name)));
    package.submodels.push_back(place_graph(spec, graph, cursor));
  }
  package.reservations = {{MemoryKind::Dram, cursor.reservation()}};
  package.device_memory_required_mb = cursor.reservation().size >> 20;
  return package;
}

}  // namespace calrt
