#pragma once

#include <sstream>
#include <string>
#include <vector>

#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"

namespace calrt::test {

struct SourceMatch {
  std::filesystem::path file;  ///< From the repository's root.
  std::string text;
};

/// Every match of a Perl pattern in the files below `places`, which are words for the shell.
inline std::vector<SourceMatch> search_sources(const std::string& pattern,
                                               const std::string& places) {
  const Outcome found =
      run("/bin/sh", {"-c", R"(cd "$0" && grep -rIHoP "$1" )" + places, source_path(""), pattern});
  REQUIRE_MESSAGE(found.status <= 1, found.err);
  std::vector<SourceMatch> matches;
  std::istringstream lines(found.out);
  for (std::string file, text; std::getline(lines, file, ':') && std::getline(lines, text);) {
    matches.push_back({file, text});
  }
  return matches;
}

}  // namespace calrt::test
