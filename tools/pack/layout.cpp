#include "pack/layout.h"

#include <algorithm>

#include "calrt/logits_layout.h"
#include "calrt/version.h"
#include "package/manifest_writer.h"
#include "reference_format/target.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// Where the vendor's packages start their DRAM. Nothing depends on it.
constexpr std::uint64_t kDramStart = 0xC0000000;
constexpr std::uint64_t kTensorAlignment = 4096;
constexpr std::uint64_t kFirstCsr = 0x1000;

constexpr std::uint64_t divide_up(std::uint64_t value, std::uint64_t divisor) {
  return (value + divisor - 1) / divisor;
}

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Each weight goes, whole, to the chiplet that has the least so far.
void place_weights(const SourceModel& model, std::uint32_t chips, PackageLayout& layout) {
  if (chips > model.weights.size()) {
    fail(ErrorCode::Usage, "--chips: the model has only {} to spread; ask for fewer chiplets",
         count_of(model.weights.size(), "tensor"));
  }
  std::vector<std::uint64_t> used(chips);
  for (const SourceWeight& weight : model.weights) {
    const auto chip = static_cast<std::uint32_t>(std::ranges::min_element(used) - used.begin());
    layout.image.weights.push_back({weight.spec, weight.type, {chip, kDramStart + used[chip]}});
    used[chip] += round_up(weight.spec.byte_size(weight.type), kWeightAlignment);
  }
  for (std::uint32_t chip = 0; chip < chips; ++chip) {
    layout.package.weights.push_back({.file = fmt::format("param_blk{}.bin", chip),
                                      .range = {kDramStart, used[chip]},
                                      .chips = ChipMask().set(chip)});
  }
}

/// Builds the graphs. Every tensor has its own addresses, so that any two jobs can overlap.
class GraphBuilder {
 public:
  GraphBuilder(const SourceModel& model, const PackOptions& options, std::uint64_t first_address)
      : model_(model),
        options_(options),
        next_address_(round_up(first_address, kTensorAlignment)) {}

  std::uint64_t end_address() const { return next_address_; }

  Submodel graph(const std::string& phase, std::uint64_t sequences, std::uint64_t tokens) {
    Submodel graph{.name = phase,
                   .architecture = model_.architecture,
                   .type = "llm_" + phase,
                   .batch_size = options_.batch,
                   .chip_mode = options_.chips > 1 ? "mchip" : "schip",
                   .units = {"cpu", "ccu"},
                   .stack_location = "dram",
                   .programs = placeholder_programs(options_.chips)};
    for (std::uint64_t row = 0; row < options_.batch; ++row) {
      graph.csrs.push_back({fmt::format("cur_seq_len[{}]", row), kFirstCsr + 8 * row});
      graph.csrs.push_back({fmt::format("past_kv_cur_seq_len[{}]", row), kFirstCsr + 8 * row + 4});
    }
    graph.inputs.push_back(tensor("inputs[0]", DataType::I32, {sequences, tokens}));
    graph.inputs.push_back(tensor("inputs[1]", DataType::I32, {sequences, tokens}));
    graph.outputs.push_back(
        tensor("outputs[0]", options_.logits_type, logits_shape(sequences, tokens)));
    return graph;
  }

 private:
  std::vector<std::uint64_t> logits_shape(std::uint64_t sequences, std::uint64_t tokens) const {
    const std::uint64_t vocabulary = model_.shape.vocabulary;
    if (!options_.tiled) return {sequences, 1, vocabulary};
    const std::uint64_t columns = kTileRowBytes / element_size(options_.logits_type);
    return {divide_up(sequences * tokens, kTileRows), divide_up(vocabulary, columns), kTileRows,
            columns};
  }

  Tensor tensor(std::string name, DataType type, std::vector<std::uint64_t> shape) {
    Tensor tensor{.name = std::move(name),
                  .shape = std::move(shape),
                  .type = type,
                  .type_name = std::string(to_string(type)),
                  .byte_size = element_size(type)};
    for (const std::uint64_t dimension : tensor.shape) tensor.byte_size *= dimension;
    for (std::uint64_t& address : tensor.addresses) {
      address = next_address_;
      next_address_ += round_up(tensor.byte_size, kTensorAlignment);
    }
    return tensor;
  }

  const SourceModel& model_;
  const PackOptions& options_;
  std::uint64_t next_address_;
};

}  // namespace

PackageLayout lay_out(const SourceModel& model, const PackOptions& options) {
  PackageLayout layout{
      .package = {.compiler_version = fmt::format("calrt-pack-{}", version()),
                  .targets = {std::string(kReferenceTarget)},
                  .architecture = model.architecture,
                  .type = "llm",
                  .batch_size = options.batch,
                  .max_sequence_length = options.max_sequence_length.value_or(
                      std::min(model.context_length, kMaxPackedContext)),
                  .layer_count = static_cast<std::uint32_t>(model.shape.layers.size()),
                  .head_count = model.shape.layers.front().heads,
                  .dimension = model.shape.hidden_size,
                  .settings = {.vocabulary_size = model.shape.vocabulary, .rewindable_kv = true}},
      .image = {.shape = model.shape}};
  Calbin& package = layout.package;
  layout.prefill_chunk = std::min(options.prefill_chunk, package.max_sequence_length);
  place_weights(model, options.chips, layout);

  std::uint64_t largest_block = 0;
  for (const WeightPiece& block : package.weights) {
    largest_block = std::max(largest_block, block.range.size);
  }
  GraphBuilder builder(model, options, kDramStart + largest_block);
  package.submodels.push_back(builder.graph("decode", options.batch, 1));
  package.submodels.push_back(builder.graph("prefill", 1, layout.prefill_chunk));

  const std::uint64_t reserved = builder.end_address() - kDramStart;
  package.reservations.push_back({MemoryKind::Dram, {kDramStart, reserved}});
  package.device_memory_required_mb = divide_up(reserved * options.chips, 1U << 20);
  return layout;
}

}  // namespace calrt::tools
