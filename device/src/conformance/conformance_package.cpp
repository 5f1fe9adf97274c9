#include <fmt/format.h>

#include "calrt/device/conformance.h"
#include "calrt/device/package_builder.h"

namespace calrt {
namespace {

// Prefill and decode differ in layout and type, the chunk spans two blocks of tiles, and the rows
// have padding. The plain graph's input is the memory checks' scratch, larger than 64 KiB.
constexpr std::uint32_t kSuiteRows = 3;
constexpr std::uint32_t kSuiteChunk = 20;
constexpr std::uint32_t kSuiteContext = 64;
constexpr std::uint32_t kSuiteVocabulary = 200;
constexpr std::uint32_t kSuiteWidth = 208;

GraphSpec suite_graph(const std::string& name, const std::vector<std::uint64_t>& words,
                      TensorSpec logits) {
  GraphSpec graph{
      .name = name,
      .inputs = {{"input_ids", words, DataType::I32}, {"position_ids", words, DataType::I32}},
      .outputs = {std::move(logits)},
      .type = "llm_" + name};
  for (std::uint32_t row = 0; row < kSuiteRows; ++row) {
    graph.csrs.push_back(fmt::format("cur_seq_len[{}]", row));
    graph.csrs.push_back(fmt::format("past_kv_cur_seq_len[{}]", row));
  }
  return graph;
}

ConformanceGraph suite_contract(const Submodel& submodel, GraphPhase phase, LogitsLayout logits) {
  logits.vocabulary = kSuiteVocabulary;
  logits.width = kSuiteWidth;
  LanguageContract contract{.phase = phase,
                            .tokens_input = 0,
                            .positions_input = 1,
                            .logits_output = 0,
                            .logits = logits,
                            .max_tokens = phase == GraphPhase::Prefill ? kSuiteChunk : 1,
                            .context_length = kSuiteContext,
                            .rewindable = true};
  for (std::size_t i = 0; i < submodel.csrs.size(); i += 2) {
    contract.rows.push_back({submodel.csrs[i].offset, submodel.csrs[i + 1].offset});
  }
  return {submodel.name, contract};
}

}  // namespace

ConformancePackage write_conformance_package(const std::filesystem::path& folder) {
  const PackageSpec spec{
      .graphs = {suite_graph("prefill", {1, kSuiteChunk},
                             {"logits", {2, kSuiteWidth / 16, kTileRows, 16}, DataType::Bf16}),
                 suite_graph("decode", {kSuiteRows, 1},
                             {"logits", {kSuiteRows, 1, kSuiteWidth}, DataType::F32}),
                 {"plain", {{"in", {70001}, DataType::U8}}, {{"out", {250}, DataType::F32}}}},
      .chips = 2,
      .weight_bytes = 10000,
      .batch_size = kSuiteRows,
      .max_sequence_length = kSuiteContext,
      .settings = {.vocabulary_size = kSuiteVocabulary, .rewindable_kv = true}};
  ConformancePackage package{build_package(folder, spec)};
  package.language_graphs = {
      suite_contract(
          *package.calbin.find_submodel("prefill"), GraphPhase::Prefill,
          {.type = DataType::Bf16, .tiled = true, .row_per_token = true, .rows = 2 * kTileRows}),
      suite_contract(*package.calbin.find_submodel("decode"), GraphPhase::Decode,
                     {.type = DataType::F32, .rows = kSuiteRows})};
  return package;
}

}  // namespace calrt
