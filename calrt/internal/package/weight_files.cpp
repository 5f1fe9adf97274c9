#include "package/weight_files.h"

#include <algorithm>

#include "support/fail.h"
#include "text/text.h"

namespace calrt {

std::vector<std::string> weight_file_names(const Calbin& package) {
  std::vector<std::string> names;
  names.reserve(package.weights.size());
  for (const WeightPiece& piece : package.weights) names.push_back(piece.file);
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  return names;
}

void set_weight_file(Calbin& package, const std::string& name, const std::filesystem::path& path) {
  if (std::ranges::count(package.weights, name, &WeightPiece::file) == 0) {
    fail(ErrorCode::BadInput, "weight_files: the package has no weight file {}; it has {}",
         quote(name), package.weights.empty() ? "none" : join(weight_file_names(package)));
  }
  package.weight_files[name] = path;
}

}  // namespace calrt
