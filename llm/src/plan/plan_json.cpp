#include <nlohmann/json.hpp>

#include "calrt/llm/model_plan.h"
#include "json/json.h"

namespace calrt {
namespace {

Json logits_json(const LanguageContract& contract) {
  if (!contract.logits_output) return nullptr;
  const LogitsLayout& layout = contract.logits;
  return {{"layout", layout.tiled ? "tiled" : "flat"},
          {"data_type", to_string(layout.type)},
          {"width", layout.width == 0 ? Json() : Json(layout.width)},
          {"row_per_token", layout.row_per_token}};
}

}  // namespace

std::string to_json(const ModelPlan& plan) {
  return dump_json({
      {"prefill_model", plan.prefill.model},
      {"decode_model", plan.decode.model},
      {"vocabulary_size", plan.vocabulary_size ? Json(*plan.vocabulary_size) : Json()},
      {"maximum_sequence_length", plan.maximum_sequence_length},
      {"maximum_batch_size", plan.maximum_batch_size},
      {"prefill_reason", plan.prefill.reason},
      {"decode_reason", plan.decode.reason},
      {"decode_only", plan.is_decode_only()},
      {"prefill_chunk", plan.prefill_chunk},
      {"prefill_logits", logits_json(plan.prefill.contract)},
      {"decode_logits", logits_json(plan.decode.contract)},
      {"kv_rows", plan.kv_rows},
      {"rewindable_kv", plan.decode.contract.rewindable},
      {"samples_on_device", plan.decode.contract.sampling.has_value()},
      {"jobs_can_overlap", plan.jobs_can_overlap},
  });
}

}  // namespace calrt
