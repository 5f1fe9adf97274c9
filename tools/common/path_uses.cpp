#include "common/path_uses.h"

#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "files/output_file.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

/// One spelling for each path, whether or not a file is there yet.
std::filesystem::path resolved_path(const std::filesystem::path& path) {
  std::error_code error;
  const auto whole = std::filesystem::absolute(through_links(path), error);
  const auto resolved = std::filesystem::weakly_canonical(whole, error);
  if (error) return path;
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

struct FileIdentity {
  std::string key;
  mode_t mode = 0;
};

FileIdentity identify_file(const std::filesystem::path& path, bool writes) {
  struct stat status {};
  const int failed = path == "-" ? ::fstat(writes ? STDOUT_FILENO : STDIN_FILENO, &status)
                                 : ::stat(path.c_str(), &status);
  if (failed != 0) return {resolved_path(path).string()};
  return {fmt::format("{}:{}", status.st_dev, status.st_ino), status.st_mode};
}

[[noreturn]] void refuse_two_uses(const std::filesystem::path& path, std::string_view one,
                                  std::string_view other) {
  const std::string file = path == "-" ? "a standard stream" : path.string();
  if (one == other)
    fail(ErrorCode::Usage, "{} is given twice for {}; give each its own file", file, one);
  fail(ErrorCode::Usage, "{} would serve both {} and {}; give each its own file", file, one, other);
}

}  // namespace

bool is_stdout(const std::filesystem::path& path) {
  return identify_file(path, true).key == identify_file("-", true).key;
}

bool replaces_on_commit(const std::filesystem::path& written, const std::filesystem::path& read) {
  const auto [key, mode] = identify_file(written, true);
  return S_ISREG(mode) && key == identify_file(read, false).key && !is_stdout(written) &&
         key != identify_file("/dev/stderr", true).key;
}

void PathUses::reads(std::string use, const std::filesystem::path& path) {
  if (!path.empty()) uses_.push_back({std::move(use), path, false});
}

void PathUses::writes(std::string use, const std::filesystem::path& path) {
  if (!path.empty()) uses_.push_back({std::move(use), path, true});
}

void PathUses::writes_within(const std::string& use, const std::filesystem::path& folder,
                             std::function<bool(const std::string&)> matches) {
  if (!folder.empty()) patterns_.push_back({{use, folder, true}, std::move(matches)});
}

void PathUses::reads_text_files(const std::string& use, const std::filesystem::path& folder) {
  for (const char* name : {"chat_template.jinja", "config.json", "generation_config.json",
                           "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json"}) {
    if (!folder.empty()) reads(use, folder / name);
  }
}

void PathUses::reads_package(const Calbin& package) {
  const std::string use = "the package";
  reads(use, package.root / kModelManifest);
  reads(use, package.root / kSettingsFile);
  reads_text_files(use, package.root);
  // Not path_of(), which throws for a name that the package's checks explain better.
  for (const WeightPiece& piece : package.weights) reads(use, package.root / piece.file);
  for (const auto& elsewhere : package.weight_files) reads("--parameters", elsewhere.second);
  for (const Submodel& submodel : package.submodels) {
    reads(use, package.root / submodel.manifest());
    for (const Program& program : submodel.programs) {
      reads(use, package.root / submodel.name / program.file);
    }
  }
}

void PathUses::check() const {
  const std::string nowhere = identify_file("/dev/null", true).key;
  const std::string input = identify_file("-", false).key;
  std::map<std::string, const Use*> firsts;
  for (const Use& use : uses_) {
    const auto [key, mode] = identify_file(use.path, use.writes);
    if (key == nowhere) continue;
    const bool has_two_ways = S_ISCHR(mode) || S_ISSOCK(mode);
    const Use& first =
        *firsts.emplace(has_two_ways && use.writes ? key + ">" : key, &use).first->second;
    if (&first == &use) continue;
    const bool is_pipe = S_ISFIFO(mode) || has_two_ways;
    // What one reader takes from stdin, the other does not get.
    const bool conflicts =
        first.writes || use.writes
            ? !is_pipe || first.name != use.name
            : key == input && (S_ISFIFO(mode) || (first.path == "-" && use.path == "-"));
    if (conflicts) refuse_two_uses(use.path == "-" ? first.path : use.path, first.name, use.name);
  }
  for (const Pattern& pattern : patterns_) {
    const std::filesystem::path folder = resolved_path(pattern.folder.path);
    for (const Use& use : uses_) {
      const std::filesystem::path path = resolved_path(use.path);
      if ((use.writes && path == folder) ||
          (path.parent_path() == folder && pattern.matches(path.filename().string()))) {
        refuse_two_uses(use.path, use.name, pattern.folder.name);
      }
    }
  }
}

}  // namespace calrt::tools
