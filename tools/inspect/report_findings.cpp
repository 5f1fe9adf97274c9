#include <algorithm>

#include <fmt/format.h>

#include "inspect/report.h"
#include "inspect/report_rows.h"

namespace calrt::tools {
namespace {

Ink ink_of(Severity severity) {
  if (severity == Severity::Error) return Ink::Red;
  return severity == Severity::Warning ? Ink::Yellow : Ink::Bold;
}

}  // namespace

void write_grouped_findings(Page& page, const Inspection& inspection, std::size_t shown_per_code) {
  page.table("Findings", {{inspection.findings.empty() ? "none" : finding_counts(inspection)}});
  for (const auto& group : group_findings(inspection)) {
    const Finding& first = *group.front();
    page.add(fmt::format("  {:<8}", to_string(first.severity)), ink_of(first.severity));
    page.add(first.code, Ink::Bold).add(": ").line(first.remedy);
    std::vector<Row> rows;
    for (std::size_t i = 0; i < std::min(group.size(), shown_per_code); ++i) {
      rows.push_back({place_of(*group[i]), group[i]->message});
    }
    if (group.size() > shown_per_code) {
      rows.push_back(
          {fmt::format("and {} more; --check lists them", group.size() - shown_per_code)});
    }
    page.table("", rows);
  }
}

void write_check(Page& page, const Inspection& inspection) {
  for (const Finding& finding : inspection.findings) {
    page.add(place_of(finding), Ink::Bold).add(": ");
    page.add(to_string(finding.severity), ink_of(finding.severity));
    page.add(fmt::format(": {}; {} ", finding.message, finding.remedy));
    page.line(fmt::format("[{}]", finding.code), Ink::Dim);
  }
  page.line(finding_counts(inspection),
            inspection.count(Severity::Error) > 0 ? Ink::Red : Ink::Green);
}

}  // namespace calrt::tools
