#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"

namespace calrt::test {
namespace {

TEST_CASE("the README's example is examples/embed.cpp") {
  const std::string readme = read_file(source_path("README.md"));
  const std::size_t marker = readme.find("<!-- examples/embed.cpp -->");
  REQUIRE(marker != std::string::npos);
  const std::size_t begin = readme.find('\n', readme.find("```", marker)) + 1;
  CHECK(readme.substr(begin, readme.find("```", begin) - begin) ==
        read_file(source_path("examples/embed.cpp")));
}

TEST_CASE("a library that links against the dependency rule stops the build") {
  const Scratch project;
  project.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(rule LANGUAGES NONE)
include(${RULES})
add_library(calrt_llm STATIC)
target_link_libraries(calrt_llm PUBLIC calrt::calrt PRIVATE fmt::fmt calrt::device)
calrt_check_dependencies(calrt_llm calrt)
)");
  const Outcome outcome =
      run(CALRT_CMAKE, {"-GNinja", "-S", project.path(), "-B", project / "build",
                        "-DRULES=" + source_path("cmake/Targets.cmake").string()});
  CHECK_CONTAINS(outcome.err, "calrt_llm must not link calrt::device;");
}

TEST_CASE("no library reaches round the dependency rule with a relative path") {
  const Outcome found =
      run("/usr/bin/env", {"grep", "-rnE", R"(^# *include *["<].*\.\./)", source_path("calrt"),
                           source_path("llm"), source_path("device")});
  CHECK_MESSAGE(found.status == 1, found.out, found.err);
}

}  // namespace
}  // namespace calrt::test
