#pragma once

#include <optional>

#include "calrt/description.h"
#include "plan/plan_findings.h"

namespace calrt {

/// What a package says about its logits, before the vocabulary is known.
struct LogitsOutput {
  Tensor tensor;  ///< With the type and shape of its true view.
  FindingPlace place;
  LogitsLayout layout;  ///< Without a vocabulary, and without a width if it is untyped.
  /// The rows that one prefill job can fill; 0 if it is untyped.
  std::uint32_t prefill_rows = 0;

  bool is_untyped() const { return layout.width == 0; }
};

/// Empty, with a finding, if the tensor cannot hold logits.
std::optional<LogitsOutput> read_logits_output(const Calbin& package, const Submodel& graph,
                                               const Tensor& tensor, GraphPhase phase,
                                               const Settings& settings, PlanFindings& findings);

/// Completes the layout, or reports that the vocabulary does not fit.
void fit_vocabulary(LogitsOutput& output, std::uint32_t vocabulary, PlanFindings& findings);

}  // namespace calrt
