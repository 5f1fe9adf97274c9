#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/calbin.h"

namespace calrt::tools {

/// What a command does with each path, so that it can refuse to write one that it also uses for
/// something else. Links and other spellings of a file are that file. An empty path is ignored.
class PathUses {
 public:
  /// `use` is what a message calls it, such as "--input". "-" is stdin.
  void reads(std::string use, const std::filesystem::path& path);
  /// The manifests, the payloads and the text files, where they exist.
  void reads_package(const Calbin& package);
  void reads_text_files(const std::string& use, const std::filesystem::path& folder);

  /// "-" is stdout. Uses of one name may share a pipe, which gets one after the other.
  void writes(std::string use, const std::filesystem::path& path);
  /// Files of `folder` whose names are not known yet, but which `matches` accepts.
  void writes_within(const std::string& use, const std::filesystem::path& folder,
                     std::function<bool(const std::string& name)> matches);

  /// Usage for the first two uses that cannot go together. Call it before writing anything.
  void check() const;

 private:
  struct Use {
    std::string name;
    std::filesystem::path path;
    bool writes = false;
  };
  struct Pattern {
    Use folder;
    std::function<bool(const std::string&)> matches;
  };

  std::vector<Use> uses_;
  std::vector<Pattern> patterns_;
};

/// Whether writing `path` writes to stdout, under whatever name.
bool is_stdout(const std::filesystem::path& path);

/// Whether `written` is the file `read`, and an OutputFile would leave it whole until its commit.
bool replaces_on_commit(const std::filesystem::path& written, const std::filesystem::path& read);

}  // namespace calrt::tools
