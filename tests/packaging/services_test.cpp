// The services of the .deb. tools/scripts/test-packaging.sh installs them, and runs their commands.
#include <regex>

#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"

namespace calrt::test {
namespace {

/// The component "services", installed below a folder.
struct StagedServices {
  StagedServices() {
    const Outcome installed =
        run("/usr/bin/env", {"DESTDIR=" + root.path().string(), CALRT_CMAKE, "--install",
                             build_path(""), "--component", "services"});
    REQUIRE_MESSAGE(installed.status == 0, installed.err);
  }

  Scratch root;
};

TEST_CASE("the units pass systemd-analyze verify") {
  if (!std::filesystem::exists("/usr/bin/systemd-analyze")) {
    return report_skip("systemd is not installed; tools/test.sh installs it");
  }
  const StagedServices staged;
  for (const std::string name : {"calrt-serve", "calrt-device"}) {
    const std::string program = "usr/bin/" + name;
    std::filesystem::permissions(staged.root.write(program, ""), std::filesystem::perms::owner_all);
    const Outcome outcome =
        run("/usr/bin/systemd-analyze", {"verify", "--recursive-errors=no", "--man=no", "--root",
                                         staged.root.path(), name + ".service"});
    // A line that systemd ignores is only warned of.
    CHECK_MESSAGE((outcome.status == 0 && outcome.err.empty()), outcome.err);
  }
}

TEST_CASE("each file in /etc is a conffile, and its options and examples are valid") {
  const StagedServices staged;
  const std::string conffiles = read_file(source_path("cmake/deb/conffiles"));
  for (const auto& file : std::filesystem::directory_iterator(staged.root / "etc/calrt")) {
    CHECK_CONTAINS(conffiles, "/etc/calrt/" + file.path().filename().string() + "\n");
  }
  const std::string examples = std::regex_replace(read_file(staged.root / "etc/calrt/serve.conf"),
                                                  std::regex("\n#([a-z-]+ = )"), "\n$1");
  const Process server(
      "calrt-serve", {"--config", staged.root.write("examples.conf", examples), "--device", "fake",
                      "--host", "127.0.0.1", "--port", "0", source_path("testdata/small-llm")});
  server.wait_for_output("serving small-llm");
  const Process device("calrt-device", {"serve", "--config", staged.root / "etc/calrt/device.conf",
                                        "--socket", staged.root / "npu"});
  device.wait_for_output("serving reference");
}

}  // namespace
}  // namespace calrt::test
