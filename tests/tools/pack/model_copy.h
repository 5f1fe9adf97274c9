#pragma once

#include <set>
#include <string>

#include "files/output_file.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "pack/pack.h"

namespace calrt::test {

inline std::filesystem::path small_model(const std::string& name) {
  return source_path("testdata/reference/" + name);
}

inline std::filesystem::path weight_file(const std::string& name) {
  return source_path("testdata/weight-files/" + name);
}

/// The weights of the package that a source makes.
inline std::string packed_weights(const std::filesystem::path& source) {
  const Scratch scratch;
  tools::pack({.source = source, .out = scratch / "out"});
  return read_file(scratch / "out/param_blk0.bin");
}

inline std::string replaced(std::string text, std::string_view from, std::string_view to) {
  REQUIRE(text.find(from) != std::string::npos);
  return text.replace(text.find(from), from.size(), to);
}

/// A number as a file stores it.
template <typename Number>
std::string stored(Number value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string with_length(const std::string& text) {
  return stored<std::uint64_t>(text.size()) + text;
}

inline std::set<std::string> names_in(const std::filesystem::path& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    names.insert(entry.path().filename().string());
  }
  return names;
}

/// A small model's folder to change, and a place beside it to pack it to.
struct ModelCopy {
  explicit ModelCopy(const std::string& name) : source(scratch.copy(small_model(name), "model")) {}

  void edit(const std::string& file, std::string_view from, std::string_view to) const {
    write_file(source / file, replaced(read_file(source / file), from, to));
  }

  tools::PackSummary pack(tools::PackOptions options = {}) const {
    options.source = source;
    options.out = out;
    return tools::pack(options);
  }

  Scratch scratch;
  std::filesystem::path source;
  std::filesystem::path out = scratch / "out";
};

}  // namespace calrt::test
