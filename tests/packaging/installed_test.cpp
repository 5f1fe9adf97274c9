// What a user gets from cmake --install. tools/scripts/test-packaging.sh tries the .deb and
// FetchContent.
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;

// After the line feed that ends a chat prompt, it says "Hi" and ends.
constexpr const char* kGreeter = "fake:follow=10/72/105/258";

std::string succeed(std::string_view program, std::vector<std::string> arguments) {
  const Outcome outcome = run(program, std::move(arguments));
  REQUIRE_MESSAGE(outcome.status == 0, outcome.out, outcome.err);
  return outcome.out;
}

/// An installed tree that has been moved since, and a package with text to run.
struct Installation {
  Installation() {
    succeed(CALRT_CMAKE, {"--install", build_path(""), "--prefix", folder / "first"});
    fs::rename(folder / "first", prefix);
    folder.copy(prefix / "share/doc/calrt/testdata/small-llm", "model");
    write_byte_tokenizer(model, 1000);
  }

  /// Runs a shell command in the folder, where pkg-config and the loader find the tree.
  std::string shell(const std::string& command) const {
    const std::string set_up = "cd \"$0\" && export LD_LIBRARY_PATH=prefix/" CALRT_LIBDIR
                               " PKG_CONFIG_PATH=prefix/" CALRT_LIBDIR "/pkgconfig && ";
    return succeed("/bin/sh", {"-c", set_up + command, folder.path()});
  }

  Outcome configure(const fs::path& project, const fs::path& build,
                    std::vector<std::string> options = {}) const {
    options.insert(options.end(),
                   {"-S", project, "-B", build, "-DCMAKE_PREFIX_PATH=" + prefix.string(),
                    std::string("-DCMAKE_C_COMPILER=") + CALRT_CC,
                    std::string("-DCMAKE_CXX_COMPILER=") + CALRT_CXX, "-GNinja"});
    return run(CALRT_CMAKE, options);
  }

  Scratch folder;
  fs::path prefix = folder / "prefix";
  fs::path model = folder / "model";
};

const Installation& installation() {
  static const Installation shared;
  return shared;
}

TEST_CASE("the installed programs run") {
  const Installation& tree = installation();
  CHECK_CONTAINS(
      tree.shell(std::string("prefix/bin/calrt-run model --prompt Hello --device ") + kGreeter),
      "Hi");
  for (const auto& program : fs::directory_iterator(tree.prefix / "bin")) {
    CHECK_CONTAINS(succeed(program.path().string(), {"--version"}),
                   program.path().filename().string());
  }
}

TEST_CASE("the examples build with find_package, and run") {
  const Installation& tree = installation();
  const std::string warnings = "-Wall -Wextra -Wno-missing-field-initializers -Werror";
  const Outcome configured =
      tree.configure(tree.prefix / "share/doc/calrt/examples", tree.folder / "examples",
                     {"-DCMAKE_C_FLAGS=" + warnings, "-DCMAKE_CXX_FLAGS=" + warnings});
  REQUIRE_MESSAGE(configured.status == 0, configured.err);
  succeed(CALRT_CMAKE, {"--build", tree.folder / "examples", "-j1"});

  const std::string embed = tree.folder / "examples/embed";
  const std::string chat = tree.folder / "examples/chat";
  CHECK(succeed(embed, {tree.model, kGreeter, "Hello"}) == "Hi\n[stop]\n");
  CHECK(succeed(chat, {tree.model, kGreeter, "Hello"}) == "Hi\n[2 tokens]\n");
  for (const std::string& example : {embed, chat}) {
    const Outcome failed = run(example, {tree.model, "flake", "Hello"});
    CHECK(failed.status == 1);
    CHECK_CONTAINS(failed.err, "flake");
  }
  CHECK(tree.shell("examples/run_graph prefix/share/doc/calrt/testdata/two-inputs") ==
        "sum has 32 elements\n");
  CHECK_CONTAINS(tree.shell("examples/fake_device_test"), "2 passed | 0 failed");
}

TEST_CASE("the examples build with pkg-config, and run") {
  const Installation& tree = installation();
  const std::string then_run = std::string(" -o example && ./example model ") + kGreeter + " Hello";
  CHECK(tree.shell(CALRT_CC " -std=c99 -pedantic-errors prefix/share/doc/calrt/examples/chat.c"
                            " $(pkg-config --cflags --libs calrt)" +
                   then_run) == "Hi\n[2 tokens]\n");
  CHECK(tree.shell(CALRT_CXX " -std=c++20 prefix/share/doc/calrt/examples/embed.cpp"
                             " $(pkg-config --cflags --libs calrt-model)" +
                   then_run) == "Hi\n[stop]\n");
}

TEST_CASE("a C project finds the C library with none of the others' dependencies") {
  const Installation& tree = installation();
  const auto configure = [&](const std::string& components) {
    tree.folder.write("c/CMakeLists.txt",
                      "cmake_minimum_required(VERSION 3.16)\nproject(c LANGUAGES C)\n"
                      "find_package(calrt REQUIRED " +
                          components +
                          ")\n"
                          "add_executable(chat ../prefix/share/doc/calrt/examples/chat.c)\n"
                          "target_link_libraries(chat calrt::c)\n");
    return tree.configure(
        tree.folder / "c", tree.folder / "c/build",
        {"-DCMAKE_DISABLE_FIND_PACKAGE_PkgConfig=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_spdlog=ON"});
  };
  const Outcome found = configure("");
  REQUIRE_MESSAGE(found.status == 0, found.err);
  succeed(CALRT_CMAKE, {"--build", tree.folder / "c/build"});
  CHECK_CONTAINS(configure("COMPONENTS server").err, "There is no component server");
}

// Parsing the standard headers only once makes this much faster, but hides a missing one.
// tools/scripts/test-packaging.sh does without.
TEST_CASE("each public header compiles with no other of ours, and needs no third party's") {
  const Installation& tree = installation();
  tree.shell("grep -rh '^#include <' prefix/include | sort -u >standard.h");
  const std::string standard = read_file(tree.folder / "standard.h");
  CHECK_MESSAGE(standard.find('/') == std::string::npos, standard);
  tree.shell(CALRT_CXX
             " -std=c++20 -c -x c++-header standard.h -o standard.h.gch &&"
             " find prefix/include -name '*.h' | xargs " CALRT_CXX
             " -std=c++20 -Iprefix/include -include standard.h -fsyntax-only -x c++");
}

}  // namespace
}  // namespace calrt::test
