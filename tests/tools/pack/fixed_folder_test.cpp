// Packing into a folder that no rename can replace.

#include <fmt/format.h>

#include "harness/process.h"
#include "model_copy.h"

namespace calrt::test {
namespace {

/// Runs a script in a mount namespace of its own, with `mount` done on the model's OUT. The script
/// has `pack`, `batch` (that of the package in OUT, if it passes every check) and $out.
void check_script(std::string_view mount, std::string_view script, std::string_view expected) {
  const ModelCopy model("qwen3");
  std::filesystem::create_directory(model.out);
  const std::string text = fmt::format(
      R"(bin=$1 source=$2 out=$3 LC_ALL=C; export LC_ALL
         mount {} "$out" || exit; echo mounted
         pack() {{ "$bin/calrt-pack" "$source" "$out" "$@" 2>&1 | grep -o 'add --force\|no package'; }}
         batch() {{ "$bin/calrt-inspect" "$out" --check >/dev/null && grep n_batch "$out"/model_*; }}
         {})",
      mount, script);
  const Outcome outcome =
      run("/usr/bin/env", {"unshare", "--map-root-user", "--mount", "--propagation=private", "sh",
                           "-c", text, "sh", build_path("bin"), model.source, model.out});
  if (!outcome.out.starts_with("mounted\n")) {
    return report_skip("this process may not have a mount namespace: " + outcome.err);
  }
  CHECK_MESSAGE(outcome.out.substr(8) == std::string(expected), outcome.err);
  CHECK(names_in(model.scratch.path()) == std::set<std::string>{"model", "out"});
}

TEST_CASE("a mount point is filled, and with --force filled again") {
  for (const char* mount : {"-t tmpfs none", R"(--bind "$out")"}) {
    check_script(mount, R"(mkdir "$out/lost+found"; pack --batch 3 --chips 2; batch
                           pack --batch 5; batch; pack --batch 5 --force; batch
                           ls -A "$out" | grep '^\.\|blk\|lost')",
                 "n_batch 3\nadd --force\nn_batch 3\nn_batch 5\nlost+found\nparam_blk0.bin\n");
  }
}

TEST_CASE("a mount point with other files is left as it is") {
  check_script("-t tmpfs none", R"(touch "$out/notes"; pack --force; ls -A "$out")",
               "no package\nnotes\n");
}

TEST_CASE("a mount point too small for the package is left empty") {
  check_script("-t tmpfs -o size=4k none", R"(pack; ls -A "$out")", "");
}

TEST_CASE("what a kill leaves in a mount point becomes a whole package again") {
  // While the old package was moved out, and while the new one was moved in.
  for (const char* holder : {"old", "ready"}) {
    check_script(
        "-t tmpfs none",
        fmt::format(R"(pack --batch 9; stage=$out/.calrt-partial; mkdir -p "$stage/old" "$stage/{1}"
                                mv "$out"/model_* "$out/decode" "$stage/{0}"
                                pack; batch; pack --force --batch 2; batch; ls -A "$out" | grep '^\.')",
                    holder, holder[0] == 'o' ? "new" : "ready"),
        "add --force\nn_batch 9\nn_batch 2\n");
  }
}

}  // namespace
}  // namespace calrt::test
