#include "calrt/llm/inspection.h"

#include <algorithm>
#include <tuple>

#include <nlohmann/json.hpp>

#include "inspection/report_json.h"
#include "package/named_views.h"

namespace calrt {

std::size_t Inspection::count(Severity severity) const {
  return static_cast<std::size_t>(std::ranges::count(findings, severity, &Finding::severity));
}

Inspection inspect(Calbin package, const Settings& overrides) {
  set_tensor_views(package, overrides.tensors);
  PlanResult planned = plan_model(package, overrides);
  std::vector<Finding> findings = check_calbin(package);
  findings.insert(findings.end(), planned.findings.begin(), planned.findings.end());
  std::ranges::stable_sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.file, a.line) < std::tie(b.file, b.line);
  });
  return {std::move(package), std::move(planned.plan), std::move(findings)};
}

std::string to_json(const Inspection& inspection) { return dump_json(report_json(inspection)); }

}  // namespace calrt
