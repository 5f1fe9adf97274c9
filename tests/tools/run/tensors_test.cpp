#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"

namespace calrt::test {
namespace {

/// Runs one class of numpy_checks.py.
void check_with_numpy(const std::string& group) {
  const std::filesystem::path python = source_path("build/venv/bin/python");
  if (!std::filesystem::exists(python)) {
    return report_skip("NumPy is not installed; tools/test.sh installs it");
  }
  std::string script = R"(PATH="$0:$PATH" exec "$1" -B "$2" "$3")";
#ifdef CALRT_TEST_SANITIZED
  script.insert(0, "CALRT_TEST_SANITIZED=1 ");
#endif
  const Outcome outcome = run("/bin/sh", {"-c", script, build_path("bin"), python,
                                          source_path("tests/tools/run/numpy_checks.py"), group});
  CHECK_MESSAGE(outcome.status == 0, outcome.err);
  if (outcome.err.find("skipped=") != std::string::npos) {
    report_skip("the board's files are not in ../shared/board");
  }
}

/// A kernel "p", a language model "llm", and an input for the kernel.
struct PathsFolder : Scratch {
  PathsFolder() {
    build_package(path() / "p", {.graphs = {{"g", {{"x", {2}, DataType::U8}}, {{"y", {3}}}}}});
    build_language_package(path() / "llm");
    write("x", "12");
  }

  Outcome shell(const std::string& script) const {
    return run("/bin/sh",
               {"-c", R"(PATH="$0:$PATH"; cd "$1"; )" + script, build_path("bin"), path()});
  }
};

TEST_CASE("NumPy's files go in, and come out") { check_with_numpy("Files"); }
TEST_CASE("comparisons agree with NumPy's") { check_with_numpy("Comparing"); }
TEST_CASE("a chain gives what NumPy does") { check_with_numpy("Chains"); }
TEST_CASE("the manual's walk from a package to CI works") { check_with_numpy("Manual"); }

TEST_CASE("no path is written that is also used for something else") {
  const PathsFolder folder;
  const std::string kernel = "calrt-run p --device fake --input x ";
  const std::string model = "calrt-run llm --device fake --tokens 1 --max-new-tokens 1 ";
  REQUIRE(
      folder
          .shell(kernel + "--output y --record r && " + model + "--record lr --dump-out d && " +
                 "cp p/param_blk0.bin weights && ln -s r link && ln r twin && ln -s new dangling")
          .status == 0);
  const std::string contents = "find . -type f | sort | xargs cksum";
  const std::string before = folder.shell(contents).out;
  for (const std::string& command : {
           std::string("calrt-run p --input x --device replay:path=r --record r"),
           std::string("calrt-run p --input x --device replay:path=link --record ./r"),
           std::string("calrt-run p --input x --device replay:path=r --output twin"),
           std::string("calrt-run llm --tokens 1 --device replay:path=lr --record lr"),
           std::string("CALRT_TRACE=lr calrt-run llm --tokens 1 --device replay:path=lr"),
           std::string("calrt-run llm --device fake --prompt-file x --trace x"),
           std::string("cat x | calrt-run p --device fake --input - --expect /dev/stdin"),
           kernel + "--output - >>x",
           kernel + "--output x --record x",
           kernel + "--output x --expect x",
           kernel + "--record x",
           kernel + "--trace x",
           kernel + "--expect y --output y",
           kernel + "--expect y --html y",
           kernel + "--expect y --html new --trace dangling",
           kernel + "--output new --record p/../new",
           kernel + "--dump-out new --record new/y.bin",
           kernel + "--dump-out new/ --record new",
           kernel + "--output p/param_blk0.bin",
           kernel + "--record p/g/cpu_chip0_ping.bin",
           kernel + "--trace p/calrt.json",
           kernel + "--parameters 0=weights --output weights",
           kernel + "--expect y --html - --output -",
           model + "--dump-out d --record d/prefill-0.bin",
           model + "--dump-out new --trace new/decode-7.bin",
           model + "--record /dev/stdout",
       }) {
    CAPTURE(command);
    const Outcome outcome = folder.shell(command);
    CHECK(outcome.status == 2);
    CHECK_CONTAINS(outcome.err, "give each its own file");
  }
  CHECK(folder.shell(contents).out == before);
  CHECK_FALSE(std::filesystem::exists(folder / "new"));
  CHECK(folder.shell(kernel + "--output /dev/null --trace /dev/null --json >/dev/null").status ==
        0);
  CHECK(folder.shell("calrt-run p --input x --device replay:path=r --expect y").status == 0);
}

TEST_CASE("an output may take its input's place, once the run has worked") {
  const PathsFolder folder;
  const std::string kernel = "calrt-run p --device fake ";
  const std::string result = folder.shell(kernel + "--input x --output -").out;
  REQUIRE(result.size() == 12);
  for (const char* files : {"--input y.bin --output ./y.bin", "--input - --output y.bin <y.bin",
                            "--input y.bin --dump-out ."}) {
    CAPTURE(files);
    folder.write("y.bin", "12");
    CHECK(folder.shell(kernel + files).status == 0);
    CHECK(read_file(folder / "y.bin") == result);
  }
  folder.write("other", "34");
  const Outcome failed = folder.shell(kernel + "--input other --output y --record r && " +
                                      "calrt-run p --device replay:path=r --input x --output x");
  CHECK(failed.status == 3);
  CHECK(read_file(folder / "x") == "12");
}

TEST_CASE("a tensor on stdout is never mixed with JSON") {
  const PathsFolder folder;
  const std::string kernel = "calrt-run p --device fake --input - <x --output ";
  const std::string bytes = folder.shell(kernel + "y; cat y").out;
  CHECK(bytes.size() == 12);
  for (const std::string output : {"-", "y=-", "/dev/stdout"}) {
    for (const std::string pipe : {"", " | cat"}) {
      CHECK(folder.shell(kernel + output + pipe).out == bytes);
      const Outcome mixed = folder.shell(kernel + output + " --json" + pipe);
      CHECK(mixed.out.starts_with("{\n  \"error\""));
      CHECK_CONTAINS(mixed.err, "both --output and --json");
    }
  }
  CHECK_FALSE(std::filesystem::exists(folder / "-"));
}

TEST_CASE("options for a check are refused where nothing would be checked") {
  const PathsFolder folder;
  for (const char* arguments :
       {"p --input x --max-ulp 2", "p --input x --html page", "llm --tokens 1 --repeat 2",
        "llm --prompt two words", "p --input x --tensor x=2x2", "p p --input x --parameters p"}) {
    CAPTURE(arguments);
    CHECK(folder.shell(std::string("calrt-run --device fake ") + arguments).status == 2);
  }
}

}  // namespace
}  // namespace calrt::test
