// The paths that the manual and the scripts name are still there after a file has moved.
#include "harness/paths.h"

#include <string>

#include "harness/check.h"
#include "harness/process.h"
#include "packaging/source_search.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;

constexpr const char* kManual = "README.md docs testdata --include='*.md'";

TEST_CASE("every relative link in the manual leads to a file") {
  const auto links = search_sources(R"(\]\((?!\w+:)\K[^)#\s]+(?=[)#]))", kManual);
  REQUIRE_FALSE(links.empty());
  for (const SourceMatch& link : links) {
    CHECK_MESSAGE(fs::exists(source_path((link.file.parent_path() / link.text).string())),
                  link.file, " links to ", link.text);
  }
}

TEST_CASE("every source path that the manual, a script or the build names exists") {
  // A name that goes on with a wildcard or a variable is checked up to its last slash. An
  // installed header is named from its include folder, and so is no source path.
  const std::string source =
      R"((?<![\w/.$<{}-])(?:(?:calrt|llm|device)/(?=(?:include|internal|src)\b)|)"
      R"((?:tools|tests|testdata|examples|cmake|docs|\.ci)/(?!build\b)))"
      R"((?:[\w.-]+/)*(?:[\w.-]*\w(?![\w*$<{-]|\.[\w*{]))?)";
  // The promises name a release's files.
  for (const char* places :
       {kManual, "tools/*.sh tools/scripts .ci cmake --exclude-dir=promises"}) {
    const auto paths = search_sources(source, places);
    REQUIRE_FALSE(paths.empty());
    for (const SourceMatch& path : paths) {
      CHECK_MESSAGE(fs::exists(source_path(path.text)), path.file, " names ", path.text);
    }
  }
}

TEST_CASE("every script gives its usage, by each of its paths and from another folder") {
  const Scratch elsewhere;
  // With -R, grep follows the links that keep the scripts' earlier paths.
  const auto scripts = search_sources("^#!/usr/bin/env", "-R tools");
  REQUIRE_FALSE(scripts.empty());
  for (const SourceMatch& script : scripts) {
    const Outcome outcome =
        run("/usr/bin/env", {"-C", elsewhere.path(), "PYTHONDONTWRITEBYTECODE=1",
                             source_path(script.file.string()), "--help"});
    CHECK_MESSAGE(outcome.status == 0, script.file, ": ", outcome.err);
    CHECK_CONTAINS(outcome.out, "sage: ");
  }
}

}  // namespace
}  // namespace calrt::test
