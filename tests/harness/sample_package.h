#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "harness/scratch.h"

namespace calrt::test {

/// A synthetic language model with no finding, written out as text and not by the code under test:
/// two chiplets, the graphs "decode" and "prefill", and every payload.
class SamplePackage {
 public:
  static constexpr std::string_view kModel = "model_memory_reserved_info.txt";
  static constexpr std::string_view kDecode = "decode/submodel_memory_reserved_info.txt";
  static constexpr std::string_view kPrefill = "prefill/submodel_memory_reserved_info.txt";

  SamplePackage();

  const std::filesystem::path& root() const { return folder_.path(); }
  std::filesystem::path operator/(std::string_view file) const { return folder_ / file; }

  void write(std::string_view file, std::string_view content) const {
    folder_.write(file, content);
  }
  /// Replaces the first `from` in a file, which must have one. An empty `from` appends.
  void edit(std::string_view file, std::string_view from, std::string_view to) const;

 private:
  Scratch folder_;
};

/// What a file holds when Git LFS has not fetched it.
inline constexpr std::string_view kLfsPointer =
    "version https://git-lfs.github.com/spec/v1\noid sha256:0123456789abcdef\nsize 6221824\n";

}  // namespace calrt::test
