#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "calrt/description.h"

namespace calrt {

/// The graph that serves one phase.
struct GraphPlan {
  std::string model;   ///< The submodel's name.
  std::string reason;  ///< Why it was chosen, for people.
  LanguageContract contract;
};

/// How a package runs as a language model.
struct ModelPlan {
  GraphPlan prefill;  ///< The same submodel as `decode` in a decode-only or `forward` package.
  GraphPlan decode;
  /// Empty where the output is untyped and nothing states it. Such a plan cannot run.
  std::optional<std::uint32_t> vocabulary_size;
  std::uint32_t maximum_sequence_length = 0;
  std::uint32_t maximum_batch_size = 0;  ///< The manifest's n_batch.
  std::uint32_t kv_rows = 0;             ///< How many of those rows both graphs can address.
  std::uint32_t prefill_chunk = 0;       ///< The most prompt tokens in one job.
  /// Whether the next job's tensors are always apart from those of the job in flight.
  bool jobs_can_overlap = false;

  bool is_decode_only() const { return prefill.contract.phase == GraphPhase::Decode; }
  /// False where a graph only samples on the device.
  bool gives_logits() const {
    return prefill.contract.logits_output && decode.contract.logits_output;
  }
};

struct PlanResult {
  /// Empty for a package that is no language model or breaks the contract; a finding says which.
  std::optional<ModelPlan> plan;
  std::vector<Finding> findings;
};

/// Chooses the graphs and checks the language-model contract. `overrides` win over calrt.json.
/// Reads nothing but the package's config.json, and that only for an untyped output's vocabulary.
PlanResult plan_model(const Calbin& package, const Settings& overrides = {});

/// The same plan if it can run. Otherwise BadPackage, with the findings that say why not.
ModelPlan runnable_plan(const Calbin& package, const Settings& overrides = {});

/// The plan as a JSON object: the "plan" of `calrt-inspect --json`.
std::string to_json(const ModelPlan& plan);

}  // namespace calrt
