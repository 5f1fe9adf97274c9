#include "package/checks.h"

namespace calrt {

std::vector<Finding> check_calbin(const Calbin& package) {
  FindingList findings;
  check_records(package, findings);
  check_memory(package, findings);
  check_payloads(package, findings);
  return std::move(findings).finish();
}

}  // namespace calrt
