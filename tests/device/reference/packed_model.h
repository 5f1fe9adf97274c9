#pragma once

#include <string>
#include <vector>

#include "calrt/device/registry.h"
#include "calrt/llm/executor.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/scratch.h"
#include "pack/pack.h"

namespace calrt::test {

using LogitRows = std::vector<std::vector<float>>;

inline std::filesystem::path reference_data(const std::string& name) {
  return source_path("testdata/reference/" + name);
}

/// A model packed into a temporary folder.
class PackedModel {
 public:
  explicit PackedModel(const std::filesystem::path& source, tools::PackOptions options = {}) {
    options.source = source;
    options.out = path();
    tools::pack(options);
  }

  std::filesystem::path path() const { return scratch_ / "package"; }

  Executor open(std::string_view uri = "reference:threads=1", ExecutorOptions options = {}) const {
    return {load_calbin(path()), open_device(uri), std::move(options)};
  }

 private:
  Scratch scratch_;
};

}  // namespace calrt::test
