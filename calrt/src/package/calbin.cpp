#include "calrt/calbin.h"

#include <algorithm>

#include "package/payload_name.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

const std::string& confined(const std::string& name) {
  if (leads_out_of_package(name)) {
    fail(ErrorCode::BadPackage,
         "the file name {} leads out of the package; use a name inside it, which may be a symbolic "
         "link",
         quote(name));
  }
  return name;
}

}  // namespace

std::string_view to_string(MemoryKind kind) {
  return kind == MemoryKind::Dram ? "dram" : kind == MemoryKind::Sram ? "sram" : "sync";
}

ChipMask Submodel::chips() const {
  ChipMask mask;
  for (const Program& program : programs) mask |= program.chips;
  return mask;
}

std::uint32_t Submodel::tensor_chip() const {
  const auto all = chips_of(chips());
  return all.empty() ? 0 : all.front();
}

std::string Submodel::manifest() const { return fmt::format("{}/{}", name, kSubmodelManifest); }

const Submodel* Calbin::find_submodel(std::string_view name) const {
  const auto found = std::ranges::find(submodels, name, &Submodel::name);
  return found == submodels.end() ? nullptr : &*found;
}

ChipMask Calbin::chips() const {
  ChipMask mask;
  for (const WeightPiece& piece : weights) mask |= piece.chips;
  for (const Submodel& submodel : submodels) (mask |= submodel.chips()).set(submodel.tensor_chip());
  return mask;
}

std::filesystem::path Calbin::path_of(const WeightPiece& piece) const {
  const auto elsewhere = weight_files.find(piece.file);
  return elsewhere != weight_files.end() ? elsewhere->second : root / confined(piece.file);
}

std::filesystem::path Calbin::path_of(const Submodel& submodel, const Program& program) const {
  return root / confined(submodel.name) / confined(program.file);
}

}  // namespace calrt
