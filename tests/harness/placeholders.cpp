#include "harness/placeholders.h"

#include <algorithm>
#include <map>

#include "files/output_file.h"

namespace calrt::test {

void add_placeholder_payloads(const Calbin& package) {
  std::map<std::filesystem::path, std::uint64_t> weight_sizes;
  for (const WeightPiece& piece : package.weights) {
    std::uint64_t& size = weight_sizes[package.path_of(piece)];
    size = std::max(size, piece.offset + piece.range.size);
  }
  for (const auto& [path, size] : weight_sizes) {
    if (std::filesystem::exists(path)) continue;
    write_file(path, "placeholder");
    std::filesystem::resize_file(path, size);
  }
  for (const Submodel& submodel : package.submodels) {
    for (const Program& program : submodel.programs) {
      const std::filesystem::path path = package.path_of(submodel, program);
      if (std::filesystem::exists(path)) continue;
      write_file(path, program.kind == ProgramKind::Image ? "\177ELF placeholder" : "placeholder");
    }
  }
}

}  // namespace calrt::test
