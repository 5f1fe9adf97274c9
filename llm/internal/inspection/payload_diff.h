#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/calbin.h"

namespace calrt {

/// How two runs of bytes differ.
struct ByteChange {
  /// Empty for a section that is absent, or a file that cannot be read or is a Git LFS pointer.
  std::optional<std::uint64_t> size_before;
  std::optional<std::uint64_t> size_after;
  /// Among the bytes that both have.
  std::uint64_t differing_bytes = 0;
  std::optional<std::uint64_t> first_difference;

  bool any() const { return size_before != size_after || differing_bytes > 0; }
};

/// A number in the header of an image or a section, such as "entry" or "address".
struct HeaderChange {
  std::string_view field;
  std::uint64_t before = 0;
  std::uint64_t after = 0;
};

struct SectionChange {
  std::string name;
  ByteChange bytes;
  std::vector<HeaderChange> header;
};

/// Sections are matched by name, so one that only moved within the file is no change.
struct ElfChange {
  std::vector<HeaderChange> header;
  std::vector<SectionChange> sections;
};

/// A payload that both packages name, and that is not the same in both.
struct PayloadChange {
  std::string file;  ///< Relative to the package.
  ByteChange bytes;
  std::optional<ElfChange> elf;  ///< Where both are ELF images.
};

struct PayloadDiff {
  std::vector<PayloadChange> changes;     ///< In name order.
  std::vector<std::string> not_compared;  ///< Payloads that neither package has at hand.
};

/// If so, the two are compared as one graph, whatever their names.
inline bool have_one_graph_each(const Calbin& a, const Calbin& b) {
  return a.submodels.size() == 1 && b.submodels.size() == 1;
}

/// Reads the payloads side by side, a small block at a time.
PayloadDiff diff_payloads(const Calbin& before, const Calbin& after);

}  // namespace calrt
