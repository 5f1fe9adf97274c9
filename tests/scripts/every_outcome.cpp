// Cases that end in each way, for test_common.py to count.
#include <csignal>

#include "harness/check.h"
#include "harness/paths.h"

namespace calrt::test {
namespace {

TEST_CASE("passes") { CHECK(source_path("README.md").is_absolute()); }

TEST_CASE("skips") { report_skip("no <board> & no \"model\""); }

TEST_CASE("skips twice") {
  SUBCASE("first") { report_skip("a part"); }
  SUBCASE("second") { report_skip("a part"); }
}

TEST_CASE("fails after a skip") {
  report_skip("never shown");
  FAIL("as it should");
}

TEST_CASE("is killed") { std::raise(SIGKILL); }

}  // namespace
}  // namespace calrt::test
