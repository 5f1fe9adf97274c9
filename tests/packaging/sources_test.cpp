#include <map>
#include <set>
#include <string>
#include <vector>

#include "harness/check.h"
#include "harness/paths.h"
#include "harness/process.h"
#include "packaging/source_search.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;

struct Inclusion {
  std::string file;
  std::string header;
};

/// Every #include of one of the product's files by another, as paths from the repository's root.
std::vector<Inclusion> inclusions() {
  std::vector<Inclusion> all;
  for (const SourceMatch& line :
       search_sources(R"(^# *include *"\K[^"]+)", "calrt llm device tools --exclude-dir=scripts")) {
    const std::size_t before = all.size();
    for (const char* root :
         {"calrt/include", "calrt/internal", "calrt/src", "llm/include", "llm/internal", "llm/src",
          "device/include", "device/internal", "device/src", "tools", "tools/bindings/c/include",
          "tools/bindings/cpp/include"}) {
      const fs::path header = fs::path(root) / line.text;
      if (fs::exists(source_path(header.string()))) all.push_back({line.file, header});
    }
    CHECK_MESSAGE(all.size() == before + 1, line.file, " includes ", line.text,
                  ", which must be one header's path from an include folder");
  }
  REQUIRE_FALSE(all.empty());
  return all;
}

/// A file's folder. A public header with the name of a folder in src/, such as runtime.h, counts to
/// that folder, and so does a folder of that name in internal/. Any other public header stands
/// alone, since it is mostly types that several folders share.
std::string room_of(const fs::path& file) {
  const fs::path part = *std::next(file.begin());
  const fs::path own = part == "include" ? file : file.parent_path();
  const fs::path folder = *file.begin() / "src" / own.stem();
  return (part == "include" || part == "internal") && fs::exists(source_path(folder.string()))
             ? folder
             : own;
}

/// For each room, the others that it includes, each with one #include that does so.
using RoomGraph = std::map<std::string, std::map<std::string, Inclusion>>;

RoomGraph room_graph() {
  RoomGraph graph;
  for (const Inclusion& each : inclusions()) {
    const std::string from = room_of(each.file);
    const std::string to = room_of(each.header);
    graph.try_emplace(to);
    if (from != to) graph[from][to] = each;
  }
  return graph;
}

/// The shortest chain of includes from one room to another, a line each; empty if there is none.
std::string chain_between(const RoomGraph& graph, const std::string& from, const std::string& to) {
  std::vector<std::pair<std::string, std::string>> reached{{from, ""}};
  std::set<std::string> seen;
  for (std::size_t i = 0; i < reached.size(); ++i) {
    for (const auto& [next, inclusion] : graph.at(reached[i].first)) {
      std::string chain = reached[i].second + "\n" + inclusion.file + " -> " + inclusion.header;
      if (next == to) return chain;
      if (seen.insert(next).second) reached.emplace_back(next, std::move(chain));
    }
  }
  return {};
}

TEST_CASE("the README's example is examples/embed.cpp") {
  const std::string readme = read_file(source_path("README.md"));
  const std::size_t marker = readme.find("<!-- examples/embed.cpp -->");
  REQUIRE(marker != std::string::npos);
  const std::size_t begin = readme.find('\n', readme.find("```", marker)) + 1;
  CHECK(readme.substr(begin, readme.find("```", begin) - begin) ==
        read_file(source_path("examples/embed.cpp")));
}

TEST_CASE("a library that links against the dependency rule stops the build") {
  const Scratch project;
  project.write("CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.25)
project(rule LANGUAGES NONE)
include(${RULES})
add_library(calrt_llm STATIC)
target_link_libraries(calrt_llm PUBLIC calrt::calrt PRIVATE fmt::fmt calrt::device)
calrt_check_dependencies(calrt_llm calrt)
)");
  const Outcome outcome =
      run(CALRT_CMAKE, {"-GNinja", "-S", project.path(), "-B", project / "build",
                        "-DRULES=" + source_path("cmake/Targets.cmake").string()});
  CHECK_CONTAINS(outcome.err, "calrt_llm must not link calrt::device;");
}

TEST_CASE("no library reaches round the dependency rule with a relative path") {
  const Outcome found =
      run("/usr/bin/env", {"grep", "-rnE", R"(^# *include *["<].*\.\./)", source_path("calrt"),
                           source_path("llm"), source_path("device")});
  CHECK_MESSAGE(found.status == 1, found.out, found.err);
}

TEST_CASE("fmt is included as its later versions need") {
  const std::string code =
      "calrt llm device tools tests examples --include='*.cpp' --include='*.h'";
  for (const SourceMatch& line : search_sources(R"(^#include <fmt/core\.h>)", code)) {
    FAIL_CHECK(line.file, " needs fmt/format.h: fmt/core.h no longer has fmt::format");
  }
  for (const SourceMatch& call : search_sources(R"(fmt::join\()", code)) {
    CAPTURE(call.file);
    CHECK(read_file(source_path(call.file.string())).find("<fmt/ranges.h>") != std::string::npos);
  }
}

TEST_CASE("whatever uses Highway's targets includes the list of those that we keep first") {
  const auto uses = search_sources(R"(^#include <hwy/(foreach_target|targets)\.h>)",
                                   "calrt llm device tools tests");
  REQUIRE_FALSE(uses.empty());
  for (const SourceMatch& use : uses) {
    const std::string text = read_file(source_path(use.file.string()));
    CHECK_MESSAGE(text.find("support/simd_targets.h") < text.find("<hwy/"), use.file);
  }
}

TEST_CASE("no folder's includes run in a circle") {
  const RoomGraph graph = room_graph();
  for (const auto& entry : graph) {
    const std::string circle = chain_between(graph, entry.first, entry.first);
    CHECK_MESSAGE(circle.empty(), circle);
  }
}

TEST_CASE("the runtime includes deployment, and deployment nothing of the runtime") {
  const RoomGraph graph = room_graph();
  REQUIRE(room_of("calrt/include/calrt/runtime.h") == "calrt/src/runtime");
  CHECK_FALSE(chain_between(graph, "calrt/src/runtime", "calrt/src/deploy").empty());
  CHECK(chain_between(graph, "calrt/src/deploy", "calrt/src/runtime") == "");
}

TEST_CASE("the core knows nothing of transformers or the reference model") {
  for (const SourceMatch& word : search_sources(
           "(?i)transformer|attention|(?<![a-z])rope|rms.?norm|kv.?heads|llama|qwen|gguf|"
           "safetensors|tokenizer|reference.?(model|image|target|format)|calrt-reference",
           "calrt")) {
    FAIL_CHECK(word.file, " mentions ", word.text);
  }
}

TEST_CASE("a binding includes no command's files") {
  for (const Inclusion& each : inclusions()) {
    if (!each.file.starts_with("tools/bindings/") || !each.header.starts_with("tools/")) continue;
    CHECK_MESSAGE(each.header.starts_with("tools/bindings/"), each.file, " includes ", each.header);
  }
}

}  // namespace
}  // namespace calrt::test
