#include "calrt/device/package_builder.h"

#include <algorithm>
#include <system_error>

#include "builder/package_layout.h"
#include "builder/require.h"
#include "files/output_file.h"
#include "package/manifest_writer.h"
#include "text/text.h"

namespace calrt {
namespace {

namespace fs = std::filesystem;

/// The rest of a larger weight file is a hole, which takes no time and no disk.
constexpr std::uint64_t kWrittenWeightBytes = 1 << 20;

void remove_built_file(const fs::path& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error && error != std::errc::directory_not_empty) {
    fail(ErrorCode::Io, "cannot remove {}: {}", printable(path.string()), error.message());
  }
}

void remove_built_package(const fs::path& folder) {
  std::error_code unreadable;
  if (!fs::exists(folder / kModelManifest, unreadable)) return;
  const Calbin old = load_calbin(folder);
  require_of_spec(old.compiler_version == kSyntheticCompiler,
                  fmt::format("{} holds a package that is not synthetic; choose another folder",
                              printable(folder.string())));
  for (const WeightPiece& piece : old.weights) remove_built_file(old.path_of(piece));
  for (const Submodel& submodel : old.submodels) {
    for (const Program& program : submodel.programs) {
      remove_built_file(old.path_of(submodel, program));
    }
    remove_built_file(folder / submodel.manifest());
    remove_built_file(folder / submodel.name);
  }
  remove_built_file(folder / kSettingsFile);
}

/// Numbered lines, so that a byte in the wrong place shows.
void write_placeholder_weights(const fs::path& path, const WeightPiece& piece) {
  const std::uint64_t written = std::min(piece.range.size, kWrittenWeightBytes);
  std::string text;
  while (text.size() < written)
    text += fmt::format("synthetic {} {:06x}\n", piece.file, text.size());
  text.resize(written);
  write_file(path, text, Outlast::ThisProcess);
  std::error_code error;
  fs::resize_file(path, piece.range.size, error);
  if (error) fail(ErrorCode::Io, "cannot write {}: {}", printable(path.string()), error.message());
}

}  // namespace

Calbin build_package(const fs::path& folder, const PackageSpec& spec) {
  Calbin package = lay_out_package(spec);
  package.root = folder;
  remove_built_package(folder);
  make_folder(folder);
  write_manifests(package, Outlast::ThisProcess);
  for (const WeightPiece& piece : package.weights) {
    write_placeholder_weights(package.path_of(piece), piece);
  }
  for (const Submodel& submodel : package.submodels) {
    for (const Program& program : submodel.programs) {
      write_file(
          package.path_of(submodel, program),
          fmt::format("{}synthetic {}/{}\n", program.kind == ProgramKind::Image ? "\177ELF " : "",
                      submodel.name, program.file),
          Outlast::ThisProcess);
    }
  }
  return load_calbin(folder);
}

}  // namespace calrt
