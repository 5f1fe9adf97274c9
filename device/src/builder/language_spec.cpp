#include <algorithm>

#include "builder/require.h"
#include "calrt/device/package_builder.h"
#include "calrt/logits_layout.h"

namespace calrt {
namespace {

constexpr std::uint32_t kMaxBuiltKvRows = 4096;
constexpr std::uint32_t kMaxBuiltChunk = 1U << 20;

void check_language_spec(const LanguagePackageSpec& spec) {
  require_in_range("vocabulary", spec.vocabulary, kMaxVocabulary);
  require_in_range("context_length", spec.context_length, UINT32_MAX);
  require_in_range("prefill_chunk", spec.prefill_chunk, kMaxBuiltChunk);
  require_in_range("kv_rows", spec.kv_rows, kMaxBuiltKvRows);
  const DataType type = spec.token_type;
  require_of_spec(type == DataType::I32 || type == DataType::U32 || type == DataType::TokenId ||
                      type == DataType::I64 || type == DataType::U64,
                  "token_type must be a 32 or 64-bit integer");
  for (const LogitsSpec& logits : {spec.prefill_logits, spec.decode_logits}) {
    require_of_spec(logits.type == DataType::Bf16 || logits.type == DataType::F32,
                    "logits must be bf16 or f32");
    require_of_spec(logits.padding <= kMaxVocabulary - spec.vocabulary,
                    fmt::format("logits may be at most {} wide", kMaxVocabulary));
    require_of_spec(!spec.untyped_output || !logits.tiled, "an untyped output cannot be tiled");
  }
  require_of_spec(!spec.untyped_output || spec.graphs != LanguageGraphs::PrefillAndDecode ||
                      spec.prefill_logits.type == spec.decode_logits.type,
                  "untyped outputs must have one type");
}

std::uint64_t whole_units(std::uint64_t count, std::uint64_t unit) {
  return (count + unit - 1) / unit;
}

/// One graph's part in a language model.
struct GraphRole {
  std::string name;
  std::string type;
  LogitsSpec logits;
  std::uint32_t tokens = 1;     ///< The most of one KV row in a job.
  std::uint32_t sequences = 1;  ///< The most KV rows in a job.
};

std::vector<GraphRole> roles_of(const LanguagePackageSpec& spec) {
  const GraphRole decode{"decode", "llm_decode", spec.decode_logits, 1, spec.kv_rows};
  if (spec.graphs == LanguageGraphs::DecodeOnly) return {decode};
  if (spec.graphs == LanguageGraphs::Forward) {
    return {{"forward", "llm_forward", spec.prefill_logits, spec.prefill_chunk, spec.kv_rows}};
  }
  return {{"prefill", "llm_prefill", spec.prefill_logits, spec.prefill_chunk, 1}, decode};
}

std::uint64_t stored_width(const LanguagePackageSpec& spec, const LogitsSpec& logits) {
  const std::uint64_t unit = logits.tiled ? kTileRowBytes / element_size(logits.type) : 1;
  return whole_units(spec.vocabulary + logits.padding, unit) * unit;
}

TensorSpec logits_tensor(const LanguagePackageSpec& spec, const GraphRole& role) {
  const DataType type = role.logits.type;
  const std::uint64_t width = stored_width(spec, role.logits);
  if (role.logits.tiled) {
    const std::uint64_t columns = kTileRowBytes / element_size(type);
    const std::uint64_t blocks = whole_units(std::max(role.tokens, role.sequences), kTileRows);
    return {"outputs[0]", {blocks, width / columns, kTileRows, columns}, type};
  }
  const std::uint64_t rows = spec.row_per_token ? role.tokens : 1;
  if (!spec.untyped_output) return {"outputs[0]", {role.sequences, rows, width}, type};
  const std::uint64_t elements =
      std::max<std::uint64_t>(role.sequences, rows) * spec.vocabulary + role.logits.padding;
  return {"outputs[0]", {whole_units(elements * element_size(type), 4)}, DataType::U32};
}

GraphSpec graph_for(const LanguagePackageSpec& spec, const GraphRole& role) {
  const std::vector<std::uint64_t> shape = role.tokens >= role.sequences
                                               ? std::vector<std::uint64_t>{1, role.tokens}
                                               : std::vector<std::uint64_t>{role.sequences, 1};
  GraphSpec graph{
      .name = role.name,
      .inputs = {{"inputs[0]", shape, spec.token_type}, {"inputs[1]", shape, spec.token_type}},
      .type = role.type};
  if (spec.samples_on_device) {
    graph.inputs.push_back({"temperature", {role.sequences}, DataType::F32});
    graph.outputs.push_back({"next_token", {role.sequences}, spec.token_type});
  } else {
    graph.outputs.push_back(logits_tensor(spec, role));
  }
  for (const std::string_view name : {"cur_seq_len", "past_kv_cur_seq_len"}) {
    for (std::uint32_t row = 0; row < spec.kv_rows; ++row) {
      graph.csrs.push_back(fmt::format("{}[{}]", name, row));
    }
  }
  return graph;
}

/// Only what the manifests cannot say.
Settings settings_for(const LanguagePackageSpec& spec, const std::vector<GraphRole>& roles) {
  Settings settings;
  if (spec.rewindable) settings.rewindable_kv = true;
  if (spec.samples_on_device) {
    settings.temperature_input = "temperature";
    settings.token_output = "next_token";
    settings.vocabulary_size = spec.vocabulary;
    return settings;
  }
  for (const GraphRole& role : roles) {
    if (spec.untyped_output || stored_width(spec, role.logits) != spec.vocabulary) {
      settings.vocabulary_size = spec.vocabulary;
    }
    if (spec.untyped_output) settings.logits_type = role.logits.type;
    if (spec.row_per_token && role.tokens > 1 && !role.logits.tiled) settings.row_per_token = true;
  }
  return settings;
}

}  // namespace

PackageSpec to_package_spec(const LanguagePackageSpec& spec) {
  check_language_spec(spec);
  const std::vector<GraphRole> roles = roles_of(spec);
  PackageSpec package{.chips = spec.chips,
                      .shared_slots = spec.shared_slots,
                      .weight_bytes = spec.weight_bytes,
                      .batch_size = spec.kv_rows,
                      .max_sequence_length = spec.context_length,
                      .settings = settings_for(spec, roles)};
  for (const GraphRole& role : roles) package.graphs.push_back(graph_for(spec, role));
  return package;
}

Calbin build_language_package(const std::filesystem::path& folder,
                              const LanguagePackageSpec& spec) {
  return build_package(folder, to_package_spec(spec));
}

}  // namespace calrt
