#pragma once

#include <string>
#include <string_view>

#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"

namespace calrt::test {

inline constexpr bool kCanCapMemory = !kIsSanitized;

inline constexpr std::string_view kRunPrompt =
    "calrt-run llm --device fake --prompt hi --max-new-tokens 2";
inline constexpr std::string_view kRunGraph =
    "calrt-run graph --device fake --input left=input.bin --input right=input.bin";
inline constexpr std::string_view kPack = "calrt-pack model out";

inline void check_refused(const Outcome& outcome, std::string_view cause, int status = 1) {
  CHECK_MESSAGE(outcome.status == status, cause);
  CHECK_CONTAINS(outcome.err, cause);
}

inline std::string repeated(std::string_view part, std::size_t count) {
  std::string text;
  for (std::size_t index = 0; index < count; ++index) text += part;
  return text;
}

/// As a little-endian file holds them.
template <typename... Numbers>
std::string packed(Numbers... numbers) {
  return (std::string(reinterpret_cast<const char*>(&numbers), sizeof numbers) + ...);
}

/// A folder with a good file of every kind, in which commands run with 1 GiB of address space.
struct Workspace : Scratch {
  Workspace() {
    write_byte_tokenizer(copy(source_path("testdata/small-llm"), "llm"), 1000);
    copy(source_path("testdata/two-inputs"), "graph");
    copy(source_path("testdata/reference/qwen2"), "model");
    write("input.bin", std::string(128, '\0'));
  }

  /// The last command takes the shell's place, so that signals reach it.
  Process start(std::string_view command, std::string_view before = ":") const {
    const std::string script = std::string(kCanCapMemory ? "ulimit -v 1048576; " : "") +
                               R"(PATH="$0:$PATH"; cd "$1" && )" + std::string(before) +
                               " && exec " + std::string(command);
    return Process("/bin/sh", {"-c", script, build_path("bin"), path()});
  }

  Outcome run(std::string_view command, std::string_view before = ":") const {
    return start("timeout 120 " + std::string(command), before).wait();
  }

  /// Every name in the folder, hidden ones too.
  std::string names() const { return run("ls -A").out; }
};

}  // namespace calrt::test
