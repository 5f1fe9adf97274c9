#include "package/skipped_entries.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt {
namespace {

/// Empty if nothing is in the way.
std::string why_closed(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (std::error_code ignored; error && fs::is_symlink(path, ignored)) {
    return fmt::format("a link to {}, which cannot be followed ({})",
                       quote(fs::read_symlink(path, ignored).string()), error.message());
  }
  if (fs::is_directory(status) && !fs::status_known(fs::status(path / ".", error))) {
    return fmt::format("a folder that cannot be entered ({})", error.message());
  }
  return {};
}

}  // namespace

std::vector<SkippedEntry> skipped_entries(const Calbin& package) {
  std::set<std::string_view> left_out{"lost+found"};
  for (const WeightPiece& piece : package.weights) left_out.insert(piece.file);
  std::vector<SkippedEntry> skipped;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(package.root, error), end; !error && entry != end;
       entry.increment(error)) {
    std::string name = entry->path().filename().string();
    if (name.starts_with('.') || left_out.contains(name)) continue;
    std::string reason = why_closed(entry->path());
    if (!reason.empty()) skipped.push_back({std::move(name), std::move(reason)});
  }
  std::ranges::sort(skipped, {}, &SkippedEntry::name);
  return skipped;
}

}  // namespace calrt
