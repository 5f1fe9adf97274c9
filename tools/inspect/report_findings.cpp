#include <algorithm>
#include <map>
#include <tuple>

#include <fmt/core.h>

#include "inspect/report.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

Ink ink_of(Severity severity) {
  if (severity == Severity::Error) return Ink::Red;
  return severity == Severity::Warning ? Ink::Yellow : Ink::Bold;
}

std::string place_of(const Finding& finding) {
  return finding.line == 0 ? finding.file : fmt::format("{}:{}", finding.file, finding.line);
}

std::string finding_counts(const Inspection& inspection) {
  return fmt::format("{}, {}, {}", count_of(inspection.count(Severity::Error), "error"),
                     count_of(inspection.count(Severity::Warning), "warning"),
                     count_of(inspection.count(Severity::Note), "note"));
}

}  // namespace

void write_grouped_findings(Page& page, const Inspection& inspection, std::size_t shown_per_code) {
  page.table("Findings", {{inspection.findings.empty() ? "none" : finding_counts(inspection)}});
  using Key = std::tuple<Severity, std::string_view, std::string_view>;
  std::map<Key, std::vector<const Finding*>> groups;
  for (const Finding& finding : inspection.findings) {
    groups[{finding.severity, finding.code, finding.remedy}].push_back(&finding);
  }
  for (const auto& [key, group] : groups) {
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
