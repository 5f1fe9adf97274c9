#include "calrt/finding.h"

#include "support/fail.h"

namespace calrt {

std::string_view to_string(Severity severity) {
  return severity == Severity::Error ? "error" : severity == Severity::Warning ? "warning" : "note";
}

std::string to_string(const Finding& finding) {
  const std::string line = finding.line == 0 ? "" : fmt::format(":{}", finding.line);
  return fmt::format("{}{}: {}; {}", finding.file, line, finding.message, finding.remedy);
}

void throw_if_errors(std::span<const Finding> findings) {
  constexpr std::size_t kShownErrors = 3;
  std::string message;
  std::size_t errors = 0;
  for (const Finding& finding : findings) {
    if (finding.severity != Severity::Error || ++errors > kShownErrors) continue;
    message += (message.empty() ? "" : "\n") + to_string(finding);
  }
  if (errors > kShownErrors) {
    message += fmt::format("\nand {} more; calrt-inspect lists them all", errors - kShownErrors);
  }
  if (errors > 0) throw Error(ErrorCode::BadPackage, message);
}

}  // namespace calrt
