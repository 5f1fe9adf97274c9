#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/format.h>

#include "calrt/finding.h"

namespace calrt {

/// One kind of finding of check_calbin().
struct FindingKind {
  Severity severity;
  std::string_view code;
  std::string_view remedy;
};

/// A record of a manifest.
struct Place {
  std::string_view file;
  std::uint32_t line = 0;
};

/// Collects findings, and past kMaxFindingsPerCode of a code only counts them.
class FindingList {
 public:
  template <typename... Args>
  void add(const FindingKind& kind, Place place, fmt::format_string<Args...> format,
           Args&&... args) {
    if (!admit(kind)) return;
    findings_.push_back({kind.severity, std::string(kind.code), std::string(place.file), place.line,
                         fmt::format(format, std::forward<Args>(args)...),
                         std::string(kind.remedy)});
  }

  /// In file and line order, with a note for each code that had too many.
  std::vector<Finding> finish() &&;

 private:
  bool admit(const FindingKind& kind);

  std::vector<Finding> findings_;
  std::map<std::string_view, std::size_t> counts_;
};

}  // namespace calrt
