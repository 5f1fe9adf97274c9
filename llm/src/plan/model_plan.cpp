#include "calrt/llm/model_plan.h"

#include <map>

#include <fmt/format.h>

#include "calrt/error.h"
#include "memory/footprint.h"
#include "plan/graph_choice.h"
#include "plan/runnable.h"
#include "plan/tensor_roles.h"
#include "plan/vocabulary.h"
#include "text/text.h"

namespace calrt {
namespace {

Settings merge_settings(Settings settings, const Settings& overrides) {
  const auto take = [&](auto... fields) {
    ((settings.*fields = overrides.*fields ? overrides.*fields : settings.*fields), ...);
  };
  take(&Settings::prefill_model, &Settings::decode_model, &Settings::tokens_input,
       &Settings::positions_input, &Settings::logits_output, &Settings::temperature_input,
       &Settings::token_output, &Settings::vocabulary_size, &Settings::logits_type,
       &Settings::row_per_token, &Settings::rewindable_kv);
  return settings;
}

void check_model_limits(const Calbin& package, PlanFindings& findings) {
  for (const auto& [key, value] : {std::pair{"max_seq_len", package.max_sequence_length},
                                   std::pair{"n_batch", package.batch_size}}) {
    if (value != 0) continue;
    findings.error("zero_limit", {std::string(kModelManifest)},
                   fmt::format("{} is 0 or missing", key), "a language model needs at least 1");
  }
}

/// The registers of rows 0, 1 and so on, up to the first row that lacks one.
std::vector<RowCsrs> find_row_csrs(const Submodel& graph, PlanFindings& findings) {
  std::map<std::string_view, std::uint64_t> offsets;
  for (const Csr& csr : graph.csrs) offsets.emplace(csr.name, csr.offset);
  std::vector<RowCsrs> rows;
  while (true) {
    const std::array names = {fmt::format("cur_seq_len[{}]", rows.size()),
                              fmt::format("past_kv_cur_seq_len[{}]", rows.size())};
    if (offsets.contains(names[0]) && offsets.contains(names[1])) {
      rows.push_back({offsets[names[0]], offsets[names[1]]});
      continue;
    }
    for (const std::string& name : names) {
      if (!rows.empty() || offsets.contains(name)) continue;
      findings.error("missing_csr", {graph.manifest()},
                     fmt::format("{} has no CSR {}", quote(graph.name), name),
                     "compile the graph with a KV cache");
    }
    return rows;
  }
}

/// A chosen graph, while its contract is worked out.
struct GraphDraft {
  const Submodel* submodel = nullptr;
  LanguageContract contract;
  std::optional<LogitsOutput> logits;

  std::uint64_t input_words() const {
    return std::min(capacity_of(submodel->inputs[contract.tokens_input]),
                    capacity_of(submodel->inputs[contract.positions_input]));
  }

  std::uint64_t prefill_capacity() const {
    if (contract.phase == GraphPhase::Decode) return 1;
    const bool bounded = logits && logits->layout.row_per_token && logits->prefill_rows > 0;
    return bounded ? std::min<std::uint64_t>(input_words(), logits->prefill_rows) : input_words();
  }

  std::uint64_t row_capacity() const {
    std::uint64_t rows = contract.rows.size();
    if (contract.phase == GraphPhase::Prefill) return rows;
    rows = std::min(rows, input_words());
    if (logits && !logits->is_untyped()) {
      rows = std::min<std::uint64_t>(rows, logits->layout.rows / logits->layout.rows_per_sequence);
    }
    if (const auto& sampling = contract.sampling) {
      rows = std::min({rows, capacity_of(submodel->inputs[sampling->temperature_input]),
                       capacity_of(submodel->outputs[sampling->token_output])});
    }
    return rows;
  }
};

GraphDraft draft_graph(const Calbin& package, const Submodel& graph, GraphPhase phase,
                       const Settings& settings, PlanFindings& findings) {
  GraphDraft draft{&graph, assign_roles(graph, settings, findings).value_or(LanguageContract{})};
  draft.contract.phase = phase;
  draft.contract.rows = find_row_csrs(graph, findings);
  draft.contract.rewindable = settings.rewindable_kv.value_or(false);
  if (const auto output = draft.contract.logits_output) {
    draft.logits =
        read_logits_output(package, graph, graph.outputs[*output], phase, settings, findings);
  }
  return draft;
}

/// The prefill graph and then the decode graph, or the one graph that serves both phases.
std::vector<GraphDraft> draft_graphs(const Calbin& package, const GraphChoice& choice,
                                     const Settings& settings, PlanFindings& findings) {
  const Submodel* prefill = choice.prefill.submodel;
  const Submodel& decode = *choice.decode.submodel;
  if (prefill == nullptr)
    return {draft_graph(package, decode, GraphPhase::Decode, settings, findings)};
  if (prefill == &decode)
    return {draft_graph(package, decode, GraphPhase::Both, settings, findings)};
  return {draft_graph(package, *prefill, GraphPhase::Prefill, settings, findings),
          draft_graph(package, decode, GraphPhase::Decode, settings, findings)};
}

std::optional<std::uint32_t> settle_vocabulary(const Calbin& package, const Settings& settings,
                                               std::span<GraphDraft> graphs,
                                               PlanFindings& findings) {
  std::vector<LogitsOutput> outputs;
  for (const GraphDraft& graph : graphs) {
    if (graph.logits) outputs.push_back(*graph.logits);
  }
  const auto vocabulary = find_vocabulary(package, settings, outputs, findings);
  for (GraphDraft& graph : graphs) {
    if (graph.logits && vocabulary) fit_vocabulary(*graph.logits, *vocabulary, findings);
    if (graph.logits) graph.contract.logits = graph.logits->layout;
    graph.contract.logits.vocabulary = vocabulary.value_or(0);
  }
  return vocabulary;
}

std::uint32_t count_kv_rows(const Calbin& package, std::span<const GraphDraft> graphs,
                            PlanFindings& findings) {
  std::uint64_t rows = package.batch_size;
  for (const GraphDraft& graph : graphs) rows = std::min(rows, graph.row_capacity());
  if (rows < package.batch_size) {
    findings.add(Severity::Note, "unusable_kv_rows", {std::string(kModelManifest)},
                 fmt::format("n_batch is {}, and the graphs can address {}", package.batch_size,
                             count_of(rows, "KV row")),
                 "each row needs its two CSRs in both graphs, and a word of the decode graph's "
                 "inputs and a row of its logits");
  }
  return static_cast<std::uint32_t>(rows);
}

bool slots_are_apart(std::span<const GraphDraft> graphs) {
  for (const GraphDraft& first : graphs) {
    for (const GraphDraft& second : graphs) {
      const Footprint ping(*first.submodel, Slot::Ping);
      if (ping.overlaps(Footprint(*second.submodel, Slot::Pong))) return false;
    }
  }
  return true;
}

std::optional<ModelPlan> make_plan(const Calbin& package, const Settings& settings,
                                   PlanFindings& findings) {
  const auto choice = choose_graphs(package, settings, findings);
  if (!choice) return std::nullopt;
  check_model_limits(package, findings);
  std::vector<GraphDraft> graphs = draft_graphs(package, *choice, settings, findings);
  if (findings.has_error()) return std::nullopt;

  ModelPlan plan;
  plan.vocabulary_size = settle_vocabulary(package, settings, graphs, findings);
  if (findings.has_error()) return std::nullopt;
  plan.maximum_sequence_length = package.max_sequence_length;
  plan.maximum_batch_size = package.batch_size;
  plan.kv_rows = count_kv_rows(package, graphs, findings);
  plan.jobs_can_overlap = slots_are_apart(graphs);
  for (GraphDraft& graph : graphs) {
    graph.contract.rows.resize(plan.kv_rows);
    graph.contract.context_length = package.max_sequence_length;
    graph.contract.max_tokens = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(graph.prefill_capacity(), package.max_sequence_length));
  }
  plan.prefill = {graphs.front().submodel->name,
                  choice->prefill.submodel != nullptr
                      ? choice->prefill.reason
                      : "there is no prefill graph, so the prompt is decoded a token at a time",
                  graphs.front().contract};
  plan.decode = {graphs.back().submodel->name, choice->decode.reason, graphs.back().contract};
  plan.prefill_chunk = plan.prefill.contract.max_tokens;
  return plan;
}

}  // namespace

PlanResult plan_model(const Calbin& package, const Settings& overrides) {
  PlanFindings findings;
  auto plan = make_plan(package, merge_settings(package.settings, overrides), findings);
  return {std::move(plan), findings.take()};
}

ModelPlan runnable_plan(const Calbin& package, const Settings& overrides) {
  return require_runnable(plan_model(package, overrides));
}

ModelPlan require_runnable(PlanResult result) {
  throw_if_errors(result.findings);
  for (const Finding& finding : result.findings) {
    if (finding.code == "not_a_language_model" || finding.code == "unstated_vocabulary") {
      throw Error(ErrorCode::BadPackage, to_string(finding));
    }
  }
  return std::move(result.plan).value();
}

}  // namespace calrt
