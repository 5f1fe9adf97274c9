#include <elf.h>

#include <cstdint>
#include <string>
#include <vector>

#include <fmt/format.h>

#include "calrt/device/package_builder.h"
#include "text/text.h"
#include "workspace.h"

namespace calrt::test {
namespace {

constexpr std::string_view kRunNpy =
    "calrt-run graph --device fake --input left=x.npy --input right=input.bin";

std::string npy_header(std::string_view shape, std::string_view is_fortran = "False") {
  const std::string text =
      fmt::format("{{'descr': '<f4', 'fortran_order': {}, 'shape': ({})}}\n", is_fortran, shape);
  return "\x93NUMPY\2" + packed('\0', static_cast<std::uint32_t>(text.size())) + text;
}

/// Writes x.npy, whose elements are zeros that take no room on the disk.
void write_zeros(const Workspace& folder, const std::string& header, std::uint64_t bytes) {
  std::filesystem::resize_file(folder.write("x.npy", header), header.size() + bytes);
}

/// "wide" makes a frame of 1 MiB from a word, and "narrow" a word from that.
void build_frame_packages(const Workspace& folder) {
  const TensorSpec frame{"x", {1U << 18}};
  build_package(folder / "wide", {.graphs = {{"wide", {{"w", {1}}}, {frame}}}});
  build_package(folder / "narrow", {.graphs = {{"narrow", {frame}, {{"y", {1}}}}}});
}

TEST_CASE("views are limited in number and in axes") {
  const Workspace folder;
  check_refused(folder.run(fmt::format("{} --tensor left={}f32", kRunGraph, repeated("1x", 17))),
                "at most 16 axes", 2);
  std::vector<std::string> views;
  views.reserve(1025);
  for (int view = 0; view <= 1024; ++view) {
    views.push_back(fmt::format(R"("sum.{}": {{"type": "f32", "shape": [1]}})", view));
  }
  folder.write("graph/calrt.json", R"({"tensors": {)" + join(views) + "}}");
  check_refused(folder.run(kRunGraph), "the limit is 1024");
  folder.write("graph/calrt.json",
               R"({"tensors": {"left": {"type": "f32", "shape": [)" + repeated("1,", 16) + "1]}}}");
  check_refused(folder.run(kRunGraph), "at most 16 axes");
}

TEST_CASE("an .npy header is limited in size and in axes, and is held against its file") {
  const Workspace folder;
  write_zeros(folder, "\x93NUMPY\2" + packed('\0', UINT32_MAX), UINT32_MAX);
  check_refused(folder.run(kRunNpy), "the limit is 64 KiB");
  folder.write("x.npy", npy_header(repeated("1,", 65)));
  check_refused(folder.run(kRunNpy), "at most 64 axes");
  for (const char* is_fortran : {"False", "True"}) {
    write_zeros(folder, npy_header("1000000000000, 4, 8", is_fortran), 128);
    check_refused(folder.run(kRunNpy), "x.npy");
  }
}

TEST_CASE("frames beyond the cap are read a few at a time, in either order") {
  const Workspace folder;
  build_frame_packages(folder);
  for (const char* is_fortran : {"False", "True"}) {
    INFO(is_fortran);
    write_zeros(folder, npy_header("2048, 262144", is_fortran), std::uint64_t{2} << 30);
    // The third job's fault shows that it got so far, and spares the rest.
    check_refused(
        folder.run("calrt-run narrow --device fake:fault=error@3 --retries 0 --input x=x.npy"),
        "job 3", 3);
  }
}

TEST_CASE("frames that would wait between two stages need room on the disk") {
  const Workspace folder;
  build_frame_packages(folder);
  write_zeros(folder, npy_header("1000000000, 1"), 4'000'000'000);
  check_refused(folder.run("calrt-run wide narrow --device fake --input w=x.npy"), "TMPDIR");
}

TEST_CASE("an image's tables beyond the limit are not read") {
  const Workspace folder;
  constexpr std::uint64_t kTableBytes = std::uint64_t{2} << 30;
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_shoff = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr)};
  const Elf64_Shdr first{.sh_size = kTableBytes / sizeof(Elf64_Shdr)};
  std::filesystem::resize_file(folder.write("llm/decode/ccu0_chip0.elf", packed(header, first)),
                               sizeof header + kTableBytes);
  CHECK_CONTAINS(folder.run("calrt-inspect llm --json").out, R"("sections": null)");
}

TEST_CASE("a picture of memory counts the blocks beyond its limit") {
  const Workspace folder;
  GraphSpec graph{.name = "many", .outputs = {{"y", {1}}}};
  for (int input = 0; input < 1000; ++input)
    graph.inputs.push_back({fmt::format("x{}", input), {1}});
  build_package(folder / "many", {.graphs = {graph}});
  CHECK(folder.run("calrt-inspect many --html page.html").status == 0);
  CHECK_CONTAINS(read_file(folder / "page.html"), "more; --memory lists them");
}

TEST_CASE("a perplexity lists a limited number of places") {
  check_refused(
      Workspace().run("calrt-bench llm --device fake --perplexity input.bin --against llm "
                      "--places 1001"),
      "1000", 2);
}

}  // namespace
}  // namespace calrt::test
