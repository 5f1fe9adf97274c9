#include "inspection/inspection.h"

#include <algorithm>
#include <tuple>

namespace calrt {

std::size_t Inspection::count(Severity severity) const {
  return static_cast<std::size_t>(std::ranges::count(findings, severity, &Finding::severity));
}

std::string_view Inspection::role_of(const Submodel& submodel, const Tensor& tensor) const {
  if (!plan) return {};
  for (const GraphPlan* graph : {&plan->prefill, &plan->decode}) {
    if (graph->model != submodel.name) continue;
    const LanguageContract& contract = graph->contract;
    if (&tensor == &submodel.inputs[contract.tokens_input]) return "tokens";
    if (&tensor == &submodel.inputs[contract.positions_input]) return "positions";
    if (contract.logits_output && &tensor == &submodel.outputs[*contract.logits_output]) {
      return "logits";
    }
    if (!contract.sampling) continue;
    if (&tensor == &submodel.inputs[contract.sampling->temperature_input]) return "temperature";
    if (&tensor == &submodel.outputs[contract.sampling->token_output]) return "sampled_token";
  }
  return {};
}

Inspection inspect(Calbin package, const Settings& overrides) {
  PlanResult planned = plan_model(package, overrides);
  std::vector<Finding> findings = check_calbin(package);
  findings.insert(findings.end(), planned.findings.begin(), planned.findings.end());
  std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.file, a.line) < std::tie(b.file, b.line);
  });
  return {std::move(package), std::move(planned.plan), std::move(findings)};
}

}  // namespace calrt
