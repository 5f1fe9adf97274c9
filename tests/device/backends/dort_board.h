#pragma once

#include <algorithm>
#include <thread>

#include "calrt/device/package_builder.h"
#include "calrt/device/registry.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "outcomes.h"
#include "text/text.h"

namespace calrt::test {

/// The stand-in for dort, with a package and a lock of its own.
struct Board {
  std::string uri(const std::string& options = "") const {
    return "dort:program=" + uri_value(build_path("test-bin/dort-stand-in")) + locks + options;
  }
  std::shared_ptr<DeviceIo> open(const std::string& options = "") const {
    return open_device(uri(options));
  }

  Calbin plain_package(const GraphSpec& graph) const {
    return build_package(package, {.graphs = {graph}});
  }

  void behave(std::string_view mode) const { scratch.write("a $(b) 'c'/stand-in.txt", mode); }

  /// Ends a run that is "held".
  void let_go() const { scratch.write("a $(b) 'c'/stand-in.go", ""); }
  bool has(const char* file) const { return std::filesystem::exists(package / file); }

  /// How often it has run since behave().
  std::ptrdiff_t runs() const {
    return has("stand-in.log") ? std::ranges::count(read_file(package / "stand-in.log"), '\n') : 0;
  }

  std::vector<std::string> last_run() const {
    const std::string log = read_file(package / "stand-in.log");
    const auto words = split(split(trim(log), '\n').back(), '|');
    return {words.begin(), words.end()};
  }

  /// Whether the processes that the stand-in noted are gone, or end soon.
  bool processes_end() const {
    const std::string pids = read_file(package / "stand-in.pids");
    REQUIRE(!pids.empty());
    for (const std::string_view pid : split(pids, ' ')) {
      // The link goes when a process ends, even if nobody has reaped it.
      const std::string program = "/proc/" + std::string(pid) + "/exe";
      std::error_code error;
      for (int tries = 0; std::filesystem::exists(program, error); ++tries) {
        if (tries == 3000) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
    }
    return true;
  }

  Scratch scratch;
  std::filesystem::path package = scratch / "a $(b) 'c'";
  std::string locks = ",lock=" + uri_value(scratch / "board.lock");
};

inline const GraphSpec kAddOne{"add", {{"x", {3}, DataType::U8}}, {{"y", {3}, DataType::U8}}};
inline constexpr std::byte kThreeBytes[] = {std::byte{1}, std::byte{20}, std::byte{255}};

}  // namespace calrt::test
