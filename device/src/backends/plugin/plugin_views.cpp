#include "backends/plugin/plugin_views.h"

namespace calrt {
namespace {

static_assert(static_cast<int>(Slot::Pong) == CALRT_PLUGIN_PONG);
static_assert(static_cast<int>(ProgramKind::Stream) == CALRT_PLUGIN_STREAM &&
              static_cast<int>(ProgramKind::PreloadStream) == CALRT_PLUGIN_PRELOAD_STREAM);
static_assert(static_cast<int>(GraphPhase::Decode) == CALRT_PLUGIN_DECODE &&
              static_cast<int>(GraphPhase::Both) == CALRT_PLUGIN_BOTH_PHASES);

calrt_plugin_chips view_of(const ChipMask& mask) {
  calrt_plugin_chips chips{};
  for (const std::uint32_t chip : chips_of(mask)) chips.words[chip / 32] |= 1U << (chip % 32);
  return chips;
}

calrt_plugin_tensor view_of(const Tensor& tensor) {
  return {.name = tensor.name.c_str(),
          .type = tensor.type_name.c_str(),
          .element_size = static_cast<std::uint32_t>(element_size(tensor.type)),
          .shape = tensor.shape.data(),
          .rank = tensor.shape.size(),
          .addresses = {tensor.addresses[0], tensor.addresses[1]},
          .byte_size = tensor.byte_size};
}

calrt_plugin_program view_of(const LoadedProgram& loaded) {
  const Program& program = loaded.program;
  return {.kind = static_cast<std::uint32_t>(program.kind),
          .slot = program.slot ? static_cast<std::uint32_t>(*program.slot)
                               : std::uint32_t{CALRT_PLUGIN_NO_SLOT},
          .file = program.file.c_str(),
          .location = program.location.c_str(),
          .chips = view_of(program.chips),
          .bytes = loaded.bytes.data(),
          .size = loaded.bytes.size()};
}

calrt_plugin_language view_of(const LanguageContract& contract,
                              const std::vector<calrt_plugin_row>& rows) {
  const DeviceSampling sampling =
      contract.sampling.value_or(DeviceSampling{CALRT_PLUGIN_NO_TENSOR, CALRT_PLUGIN_NO_TENSOR});
  return {.struct_size = sizeof(calrt_plugin_language),
          .phase = static_cast<std::uint32_t>(contract.phase),
          .tokens_input = contract.tokens_input,
          .positions_input = contract.positions_input,
          .temperature_input = sampling.temperature_input,
          .token_output = sampling.token_output,
          .logits_output = contract.logits_output.value_or(CALRT_PLUGIN_NO_TENSOR),
          .logit_size = static_cast<std::uint32_t>(element_size(contract.logits.type)),
          .tiled = contract.logits.tiled,
          .row_per_token = contract.logits.row_per_token,
          .vocabulary = contract.logits.vocabulary,
          .logits_width = contract.logits.width,
          .logits_rows = contract.logits.rows,
          .logits_rows_per_sequence = contract.logits.rows_per_sequence,
          .max_tokens = contract.max_tokens,
          .context_length = contract.context_length,
          .rewindable = contract.rewindable,
          .rows = rows.data(),
          .row_count = rows.size()};
}

}  // namespace

PluginPackageView::PluginPackageView(const PackageDescription& description) {
  const calrt_plugin_chips chips = view_of(description.chips);
  for (const AddressRange& range : description.reservations) {
    reservations.push_back({range.address, range.size, chips});
  }
  for (const WeightRange& piece : description.weights) {
    weights.push_back({piece.range.address, piece.range.size, view_of(piece.chips)});
  }
  package = {.struct_size = sizeof(package),
             .path = description.path.c_str(),
             .fingerprint = description.fingerprint.c_str(),
             .chips = chips,
             .reservations = reservations.data(),
             .reservation_count = reservations.size(),
             .weights = weights.data(),
             .weight_count = weights.size()};
}

PluginGraphView::PluginGraphView(const GraphDescription& description) {
  for (const Tensor& tensor : description.inputs) inputs.push_back(view_of(tensor));
  for (const Tensor& tensor : description.outputs) outputs.push_back(view_of(tensor));
  for (const Csr& csr : description.csrs) csrs.push_back({csr.name.c_str(), csr.offset});
  for (const LoadedProgram& program : description.programs) programs.push_back(view_of(program));
  if (description.language) {
    for (const RowCsrs& row : description.language->rows) {
      rows.push_back({row.new_tokens, row.total_tokens});
    }
    language = view_of(*description.language, rows);
  }
  graph = {.struct_size = sizeof(graph),
           .name = description.name.c_str(),
           .chips = view_of(description.chips),
           .tensor_chip = description.tensor_chip,
           .inputs = inputs.data(),
           .input_count = inputs.size(),
           .outputs = outputs.data(),
           .output_count = outputs.size(),
           .csrs = csrs.data(),
           .csr_count = csrs.size(),
           .programs = programs.data(),
           .program_count = programs.size(),
           .language = description.language ? &language : nullptr};
}

}  // namespace calrt
