#include <sys/stat.h>

#include <fmt/format.h>

#include "harness/sample_package.h"
#include "workspace.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

struct ReadFile {
  std::string name;
  std::string_view command = kRunPrompt;
  bool has_size_limit = true;
};

std::vector<ReadFile> every_kind_of_file() {
  return {
      {"llm/model_memory_reserved_info.txt"},
      {"llm/decode/submodel_memory_reserved_info.txt"},
      {"llm/calrt.json"},
      {"llm/config.json"},
      {"llm/generation_config.json"},
      {"llm/tokenizer.json"},
      {"llm/tokenizer_config.json"},
      {"llm/special_tokens_map.json"},
      {"llm/chat_template.jinja"},
      {"llm/decode/cpu_chip0_ping.bin"},
      {"llm/decode/ccu0_chip0.elf", kRunPrompt, false},
      {"llm/param_blk0.bin", kRunPrompt, false},
      {"model/config.json", kPack},
      {"model/generation_config.json", kPack},
      {"model/tokenizer.json", kPack},
      {"model/model.safetensors.index.json", kPack},
      {"model/model.safetensors", kPack, false},
      {"model/model-00002-of-00002.safetensors", kPack, false},
      {"script.json", "calrt-run llm --device fake:script=script.json --tokens 1"},
      {"prompt.txt", "calrt-run llm --device fake --prompt-file prompt.txt"},
      {"input.bin", kRunGraph, false},
      {"run.rec", "calrt-run llm --device replay:path=run.rec --tokens 1", false},
  };
}

/// Checks that the file's command names it and the cause, and then removes it.
void check_file_refused(const Workspace& folder, const ReadFile& file, std::string_view cause) {
  const Outcome outcome = folder.run(file.command);
  check_refused(outcome, cause);
  CHECK_CONTAINS(outcome.err, fs::path(file.name).filename().string());
  CHECK_FALSE(fs::exists(folder / "out"));
  fs::remove(folder / file.name);
}

TEST_CASE("the good files work within the cap") {
  if (!kCanCapMemory) report_skip("the 1 GiB cap: a sanitizer needs terabytes of address space");
  const Workspace folder;
  for (const std::string_view command :
       {kRunPrompt, kRunGraph, kPack, "calrt-run out --tokens 1"sv}) {
    const Outcome outcome = folder.run(command);
    CHECK_MESSAGE(outcome.status == 0, outcome.err);
  }
}

TEST_CASE("what stands in place of a file is called what it is") {
  for (const ReadFile& file : every_kind_of_file()) {
    INFO(file.name);
    const Workspace folder;
    const fs::path path = folder / file.name;
    fs::remove(path);
    REQUIRE(::mkfifo(path.c_str(), 0600) == 0);
    check_file_refused(folder, file, "is a FIFO");
    fs::create_directory(path);
    check_file_refused(folder, file, "is a folder");
    fs::create_symlink("../blobs/0123", path);
    check_file_refused(folder, file, "is a link to");
    folder.write(file.name, kLfsPointer);
    check_file_refused(folder, file, "is a Git LFS pointer");
    if (!file.has_size_limit) continue;
    fs::resize_file(folder.write(file.name, ""), std::uint64_t{100} << 30);
    check_file_refused(folder, file, "limit");
  }
}

TEST_CASE("every JSON file is limited in depth and in values") {
  if (!kCanCapMemory) report_skip("millions of values: they take seconds a file under a sanitizer");
  const std::string deep = repeated("[", 100'000) + repeated("]", 100'000);
  const std::string wide = "[" + repeated(repeated("0,", 1000), 4000) + "0]";
  for (const ReadFile& file : every_kind_of_file()) {
    if (!file.name.ends_with(".json")) continue;
    INFO(file.name);
    const Workspace folder;
    folder.write(file.name, deep);
    check_file_refused(folder, file, "deeper than the limit");
    if (!kCanCapMemory) continue;
    folder.write(file.name, wide);
    check_file_refused(folder, file, "limit");
  }
}

TEST_CASE("a file that claims too much is refused") {
  struct Case {
    std::string_view edit;
    std::string_view command;
    std::string_view cause;
  };
  const Case cases[] = {
      {"seq -f 'key%g 1' 100000 >>llm/model_memory_reserved_info.txt", kRunPrompt, "100000 lines"},
      {"sed -i 's/4,1,1000/4,1000000000,1000/' llm/decode/sub*", kRunPrompt, "outputs[0]"},
      {"sed -i 's/size 8000/size 8000000000000/' llm/decode/sub*", kRunPrompt, "outputs[0]"},
      {"sed -i 's/size 0x00000400/size 0x40000000000/' llm/model_mem*", kRunPrompt, "param_blk0"},
      {R"(sed -i -E 's/("vocab_size": )[0-9]+/\14000000000/' model/config.json)", kPack,
       "vocabulary"},
      {R"(sed -i -E 's/("num_hidden_layers": )[0-9]+/\14000000000/' model/config.json)", kPack,
       "layers"},
      {":", "calrt-run llm --device fake --prompt-file - </dev/zero", "a prompt of over 16 MiB"},
  };
  for (const Case& test : cases) {
    INFO(test.edit);
    check_refused(Workspace().run(test.command, test.edit), test.cause);
  }
}

TEST_CASE("a template that never ends, or never begins, is named") {
  const std::pair<std::string_view, std::string_view> templates[] = {
      {"{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "steps"},
      {"{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "deep"},
      {"{% set n = namespace(s='x') %}{% for a in range(99) %}{% set n.s = n.s + n.s %}"
       "{% endfor %}",
       "longer than"},
      {"\n", "is empty"},
  };
  const Workspace folder;
  for (const auto& [source, cause] : templates) {
    folder.write("llm/chat_template.jinja", source);
    check_file_refused(folder, {"llm/chat_template.jinja"}, cause);
  }
}

TEST_CASE("weights beyond 4 GiB are deployed within the cap") {
  const Workspace folder;
  const std::uint64_t size = (std::uint64_t{4} << 30) + 4096;
  fs::resize_file(folder / "llm/param_blk0.bin", size);
  const Outcome outcome = folder.run(
      "calrt-run llm --device fake:weights=discard --tokens 1 --max-new-tokens 1 --json",
      fmt::format("sed -i 's/vaddr 0xc0000000 size 0x00000400/vaddr 0x100000000 size {:#x}/' "
                  "llm/model_mem*",
                  size));
  CHECK_CONTAINS(outcome.out, fmt::format(R"("bytes_deployed": {},)", size));
}

}  // namespace
}  // namespace calrt::test
