#pragma once

#include "calrt/llm/constraint.h"
#include "harness/paths.h"

namespace calrt::test {

/// Reports a skip in a build that has no constraints.
inline bool lacks_xgrammar() {
  if (!Constraint::is_available()) report_skip("no XGrammar; run tools/scripts/build-xgrammar.sh");
  return !Constraint::is_available();
}

}  // namespace calrt::test
