#include <algorithm>
#include <functional>
#include <set>

#include "calrt/calbin.h"
#include "files/input_file.h"
#include "package/manifest_parser.h"
#include "package/package_limits.h"
#include "package/payload_name.h"
#include "package/settings_file.h"
#include "package/skipped_entries.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

namespace fs = std::filesystem;

/// The names in `folder` that `wanted` accepts, in order.
std::vector<std::string> names_in(const fs::path& folder,
                                  const std::function<bool(const std::string&)>& wanted) {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (!name.starts_with('.') && wanted(name)) names.push_back(std::move(name));
  }
  if (error) {
    fail(ErrorCode::BadPackage, "{}: cannot list the folder: {}; check its permissions",
         folder.string(), error.message());
  }
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> folders_holding(const fs::path& folder, std::string_view file) {
  return names_in(folder,
                  [&](const std::string& name) { return is_present(folder / name / file); });
}

/// The package that `path` lies in, as a file of it or as a submodel or a file of one.
std::optional<fs::path> enclosing_package(const fs::path& path) {
  std::error_code error;
  fs::path inner = fs::absolute(path, error).lexically_normal();
  if (!inner.has_filename()) inner = inner.parent_path();
  if (is_present(inner.parent_path() / kSubmodelManifest)) inner = inner.parent_path();
  if (!is_present(inner.parent_path() / kModelManifest)) return std::nullopt;
  return inner.parent_path();
}

std::string why_no_package(const fs::path& root) {
  const std::string advice = fmt::format("point at the folder that holds {}", kModelManifest);
  std::error_code error;
  const fs::file_status status = fs::status(root, error);
  if (!fs::exists(status)) return fmt::format("cannot open: {}; {}", error.message(), advice);

  const bool is_folder = fs::is_directory(status);
  const char* const what = !is_folder                             ? "a file"
                           : is_present(root / kSubmodelManifest) ? "a submodel's folder"
                                                                  : nullptr;
  if (const auto package = what != nullptr ? enclosing_package(root) : std::nullopt) {
    return fmt::format("is {}, not a package; point at the package's folder, {}", what,
                       package->string());
  }
  if (!is_folder) {
    return "is a file, and the layout of a single-file Calbin is not public; unpack it if it is an "
           "archive, and " +
           advice + ". If it holds a model's weights, make a package with calrt-pack";
  }
  if (what != nullptr) return fmt::format("is {}, not a package; {}", what, advice);
  if (const auto packages = folders_holding(root, kModelManifest); !packages.empty()) {
    return fmt::format("is a folder of packages; point at one of them, such as {}",
                       (root / packages.front()).string());
  }
  if (is_present(root / "config.json") && folders_holding(root, kSubmodelManifest).empty()) {
    return "has a config.json and no manifest, as a model has before it is compiled; make a "
           "package of it with calrt-pack, or " +
           advice;
  }
  return "is no Calbin package, as it has no model manifest; " + advice;
}

/// Reads the manifests of one package, within the limits that they share.
class ManifestFiles {
 public:
  std::string read(const fs::path& path) {
    std::string text = read_text_file(path, kMaxManifestBytes, ErrorCode::BadPackage);
    bytes_ += text.size();
    lines_ += static_cast<std::uint64_t>(std::ranges::count(text, '\n'));
    if (bytes_ > kMaxManifestBytes || lines_ > kMaxManifestLines) {
      fail(ErrorCode::LimitExceeded,
           "{}: takes the package's manifests past the limit of {} or {} lines in all; check that "
           "it is the right file",
           path.string(), format_bytes(kMaxManifestBytes), kMaxManifestLines);
    }
    return text;
  }

 private:
  std::uint64_t bytes_ = 0;
  std::uint64_t lines_ = 0;
};

void add_preload_streams(const fs::path& folder, std::vector<Program>& programs) {
  std::set<std::string> listed;
  for (const Program& program : programs) listed.insert(program.file);
  const auto is_unlisted_preload = [&](const std::string& name) {
    return stream_kind(name) == ProgramKind::PreloadStream &&
           chip_in_stream_name(name).value_or(kMaxChips) < kMaxChips && !listed.contains(name);
  };
  for (const std::string& name : names_in(folder, is_unlisted_preload)) {
    programs.push_back({.kind = ProgramKind::PreloadStream,
                        .file = name,
                        .chips = ChipMask().set(*chip_in_stream_name(name)),
                        .slot = stream_slot(name)});
  }
}

std::vector<Submodel> load_submodels(const fs::path& root, ManifestFiles& files) {
  const std::vector<std::string> names = folders_holding(root, kSubmodelManifest);
  if (names.size() > kMaxSubmodels) {
    fail(ErrorCode::LimitExceeded, "{}: has {} submodels and the limit is {}; split the package",
         root.string(), names.size(), kMaxSubmodels);
  }
  std::vector<Submodel> submodels;
  for (const std::string& name : names) {
    const fs::path path = root / name / kSubmodelManifest;
    Submodel& submodel =
        submodels.emplace_back(parse_submodel_manifest(files.read(path), path.string()));
    submodel.name = name;
    add_preload_streams(root / name, submodel.programs);
  }
  return submodels;
}

}  // namespace

Calbin load_calbin(const fs::path& root) {
  if (root.empty()) {
    fail(ErrorCode::BadPackage, "the package's path is empty; point at the folder that holds {}",
         kModelManifest);
  }
  const fs::path manifest = root / kModelManifest;
  if (!is_present(manifest)) {
    fail(ErrorCode::BadPackage, "{}: {}", root.string(), why_no_package(root));
  }
  ManifestFiles files;
  Calbin package = parse_model_manifest(files.read(manifest), manifest.string());
  package.root = root;
  package.submodels = load_submodels(root, files);
  // Said here, since a package without one of its graphs may fail before it is checked, or run.
  if (const auto skipped = skipped_entries(package); !skipped.empty()) {
    log_warning("{}: skipped {}{}; calrt-inspect --check says more",
                (root / skipped[0].name).string(), skipped[0].reason,
                skipped.size() == 1 ? "" : fmt::format(", and {} more", skipped.size() - 1));
  }
  if (const fs::path path = root / kSettingsFile; is_present(path)) {
    SettingsFile file = parse_settings(
        read_text_file(path, kMaxSettingsBytes, ErrorCode::BadPackage), path.string());
    package.settings = std::move(file.settings);
    package.unknown_keys = std::move(file.unknown_keys);
  }
  return package;
}

}  // namespace calrt
