#include "package/finding_list.h"

#include <algorithm>
#include <tuple>

#include "calrt/calbin.h"
#include "package/package_limits.h"

namespace calrt {

bool FindingList::admit(const FindingKind& kind) {
  return ++counts_[kind.code] <= kMaxFindingsPerCode;
}

std::vector<Finding> FindingList::finish() && {
  for (const auto& [code, count] : counts_) {
    if (count <= kMaxFindingsPerCode) continue;
    findings_.push_back(
        {Severity::Note, "findings_omitted", std::string(kModelManifest), 0,
         fmt::format("only {} of the {} {} findings are listed", kMaxFindingsPerCode, count, code),
         "mend those and check again"});
  }
  std::ranges::stable_sort(findings_, [](const Finding& a, const Finding& b) {
    return std::tie(a.file, a.line) < std::tie(b.file, b.line);
  });
  return std::move(findings_);
}

}  // namespace calrt
