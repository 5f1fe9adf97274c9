#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "calrt/finding.h"

namespace calrt {

/// A line of a package's file, or the whole file.
struct FindingPlace {
  std::string file;
  std::uint32_t line = 0;
};

/// What planning has found so far.
class PlanFindings {
 public:
  void add(Severity severity, std::string code, FindingPlace place, std::string message,
           std::string remedy) {
    findings_.push_back({severity, std::move(code), std::move(place.file), place.line,
                         std::move(message), std::move(remedy)});
  }

  void error(std::string code, FindingPlace place, std::string message, std::string remedy) {
    add(Severity::Error, std::move(code), std::move(place), std::move(message), std::move(remedy));
  }

  bool has_error() const {
    return std::ranges::find(findings_, Severity::Error, &Finding::severity) != findings_.end();
  }

  std::vector<Finding> take() { return std::move(findings_); }

 private:
  std::vector<Finding> findings_;
};

}  // namespace calrt
