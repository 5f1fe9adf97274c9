#include <cstring>

#include <fmt/format.h>

#include "backends/plugin/plugin_device.h"
#include "backends/plugin/plugin_library.h"
#include "backends/plugin/plugin_views.h"
#include "calrt/device/package_builder.h"
#include "harness/check.h"
#include "harness/formula.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "outcomes.h"

namespace calrt::test {
namespace {

std::filesystem::path example_plugin() { return build_path("test-bin/libformula-plugin.so"); }

std::shared_ptr<DeviceIo> open_plugin(const std::filesystem::path& path,
                                      const std::string& options = "") {
  return open_device("plugin:path=" + uri_value(path) + options);
}

}  // namespace

TEST_CASE("the example plugin passes the suite") {
  const Scratch scratch;
  const auto device = open_plugin(example_plugin());
  CHECK(device->capabilities().name == "formula");
  CHECK(expect_conformance(*device, write_conformance_package(scratch.path())) ==
        "copy copy-across kept-weights ");
}

TEST_CASE("the example plugin gives the formula's tokens") {
  const LanguagePackageSpec specs[] = {
      {.prefill_chunk = 4},
      {.prefill_chunk = 18, .prefill_logits = {true, DataType::F32, 3}, .decode_logits = {true}},
      {.graphs = LanguageGraphs::DecodeOnly, .token_type = DataType::I64, .untyped_output = true},
      {.graphs = LanguageGraphs::Forward},
  };
  const std::vector<Token> prompt = formula_tokens({1}, 21, 1000);
  for (const LanguagePackageSpec& spec : specs) {
    const Scratch scratch;
    Executor executor(build_language_package(scratch.path(), spec), open_plugin(example_plugin()));
    CHECK(greedy_tokens(executor, prompt, 5) == formula_tokens(prompt, 5, 1000));
  }
}

TEST_CASE("a plugin gets the URI's other options") {
  CHECK_ERROR(open_plugin(example_plugin(), ",colour=blue"), Usage, "plugin formula: open",
              "colour=blue");
  const auto device = open_plugin(example_plugin(), ",memory_mb=1");
  device->attach({.chips = 1, .reservations = {{0, 1 << 30}}});
  device->write({0, 0}, std::vector<std::byte>(1 << 20));
  CHECK_ERROR(device->write({0, 1 << 20}, std::vector<std::byte>(1)), Unsupported, "memory_mb");
}

TEST_CASE("a file that is no plugin of this version is a clear error") {
  const Scratch scratch;
  const std::string library = read_file(example_plugin());
  std::string foreign = library;
  foreign[18] = '\x15';  // e_machine: PowerPC
  std::string dependent = library;
  dependent.replace(dependent.find("libc.so.6"), 9, "libQ.so.6");
  const std::pair<std::filesystem::path, const char*> cases[] = {
      {scratch / "missing.so", "cannot open"},
      {scratch.path(), "is a folder"},
      {scratch.write("empty.so", ""), "not a shared library"},
      {source_path("examples/plugin/formula_plugin.c"), "not a shared library"},
      {scratch.write("lfs.so", "version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"},
      {scratch.write("foreign.so", foreign), "another processor"},
      {scratch.write("cut.so", library.substr(0, 3000)), "cut short"},
      {scratch.write("dependent.so", dependent), "libQ.so.6"},
      {build_path("test-bin/libno-plugin.so"), "does not export calrt_plugin_entry"},
      {build_path("test-bin/libfuture-plugin.so"), "version 2, and this CALRT needs version 1"},
  };
  for (const auto& entry : cases) {
    CHECK_ERROR(open_plugin(entry.first), DeviceUnavailable, entry.first.string(), entry.second);
  }
}

TEST_CASE("a plugin's table must be whole, and may be older or newer than ours") {
  calrt_plugin table = load_plugin(example_plugin());
  table.struct_size = sizeof(table) + 64;
  CHECK((check_plugin_table(&table, "lib").read_strided != nullptr));

  table.struct_size = offsetof(calrt_plugin, read_strided);
  PluginDevice older(check_plugin_table(&table, "lib"), {});
  std::byte bytes[2];
  CHECK(!older.capabilities().strided_read);
  CHECK_ERROR(older.read({}, bytes, {1, 2}), DeviceRefused, "no strided reads");
  CHECK_ERROR(older.copy({}, {}, 1), DeviceRefused, "cannot copy");

  table.wait = nullptr;
  table.reset = nullptr;
  CHECK_ERROR(check_plugin_table(&table, "lib"), DeviceUnavailable, "lacks wait, reset");
  table.struct_size = 0;
  CHECK_ERROR(check_plugin_table(&table, "lib"), DeviceUnavailable, "sizeof(calrt_plugin)");
  CHECK_ERROR(check_plugin_table(nullptr, "lib"), DeviceUnavailable, "returned null");
}

TEST_CASE("a plugin's statuses become errors, whatever its message is like") {
  calrt_plugin table = load_plugin(example_plugin());
  table.reset_row = [](calrt_plugin_device*, std::uint32_t row, calrt_plugin_error* error) {
    if (row == CALRT_PLUGIN_FAILED) std::memset(error->message, '\x1b', sizeof(error->message));
    return static_cast<calrt_plugin_status>(row);
  };
  table.copy = [](calrt_plugin_device*, calrt_plugin_address from, calrt_plugin_address to,
                  std::uint64_t size, calrt_plugin_error* error) -> calrt_plugin_status {
    const std::string text =
        fmt::format("{} {} {} {} {}", from.chip, from.address, to.chip, to.address, size);
    std::strcpy(error->message, text.c_str());
    return CALRT_PLUGIN_REFUSED;
  };
  PluginDevice device(table, {});
  CHECK_ERROR(device.copy({1, 2}, {3, 4}, 5), DeviceRefused, "copy: 1 2 3 4 5");
  CHECK_ERROR(device.reset_row(CALRT_PLUGIN_FAILED), DeviceFailed, "\\x1");
  CHECK_ERROR(device.reset_row(CALRT_PLUGIN_BUSY), DeviceBusy, "reset_row", "no message");
  CHECK_ERROR(device.reset_row(CALRT_PLUGIN_UNAVAILABLE), DeviceUnavailable, "status 3");
  CHECK_ERROR(device.reset_row(CALRT_PLUGIN_TIMEOUT), DeviceTimeout, "status 7");
  CHECK_ERROR(device.reset_row(CALRT_PLUGIN_LOST), DeviceLost, "status 8");
  CHECK_ERROR(device.reset_row(99), DeviceLost, "status 99");
}

TEST_CASE("a plugin sees what a driver needs of a graph") {
  const ChipMask chips = ChipMask().set(1).set(95);
  const GraphDescription graph{
      .name = "g",
      .chips = chips,
      .csrs = {{"cur_seq_len[0]", 0x1104}},
      .programs = {{{ProgramKind::Image, "a.elf", chips, {}, "dram"}, {std::byte{7}}},
                   {{ProgramKind::PreloadStream, "b.bin", 1, Slot::Pong}, {}}}};
  const PluginGraphView view(graph);
  const calrt_plugin_program* programs = view.graph.programs;
  CHECK(std::vector(view.graph.chips.words, view.graph.chips.words + 3) ==
        std::vector{2U, 0U, 0x80000000U});
  CHECK(view.graph.csrs[0].offset == 0x1104);
  CHECK(view.graph.language == nullptr);
  REQUIRE(view.graph.program_count == 2);
  CHECK(std::string(programs[0].location) == "dram");
  CHECK(*static_cast<const char*>(programs[0].bytes) == 7);
  CHECK(programs[0].slot == CALRT_PLUGIN_NO_SLOT);
  CHECK(programs[1].slot == CALRT_PLUGIN_PONG);
  CHECK(programs[1].kind == CALRT_PLUGIN_PRELOAD_STREAM);
}

}  // namespace calrt::test
