#pragma once

#include "calrt/calbin.h"
#include "package/finding_list.h"

// The three parts of check_calbin().
namespace calrt {

inline constexpr FindingKind kOverflow{Severity::Error, "overflow",
                                       "correct the number, or compile the model again"};

/// What each record says, alone or beside the others of its kind.
void check_records(const Calbin& package, FindingList& findings);

/// Where weights and tensors lie.
void check_memory(const Calbin& package, FindingList& findings);

/// The files that the manifests name.
void check_payloads(const Calbin& package, FindingList& findings);

}  // namespace calrt
