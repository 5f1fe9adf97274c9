#include "inspect/payload_diff.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>

#include "files/input_file.h"

namespace calrt::tools {
namespace {

constexpr std::uint64_t kCompareBlockBytes = std::uint64_t{256} << 10;

/// Says where a payload is, or throws if its name leads out of the package.
using PayloadLocator = std::function<std::filesystem::path()>;

std::map<std::string, PayloadLocator> payloads_of(const Calbin& package, const Calbin& named_as) {
  std::map<std::string, PayloadLocator> payloads;
  for (const WeightPiece& piece : package.weights) {
    payloads.emplace(piece.file, [&] { return package.path_of(piece); });
  }
  for (const Submodel& submodel : package.submodels) {
    const bool paired = have_one_graph_each(package, named_as);
    const std::string& folder = paired ? named_as.submodels[0].name : submodel.name;
    for (const Program& program : submodel.programs) {
      payloads.emplace(folder + '/' + program.file,
                       [&] { return package.path_of(submodel, program); });
    }
  }
  return payloads;
}

std::optional<InputFile> open_payload(const PayloadLocator& locate) {
  try {
    InputFile file(locate());
    if (file.is_git_lfs_pointer()) return std::nullopt;
    return file;
  } catch (const Error&) {
    return std::nullopt;  // The package's findings say why.
  }
}

void compare_bytes(const InputFile& before, const InputFile& after, PayloadChange& change) {
  if (std::error_code error; std::filesystem::equivalent(before.path(), after.path(), error))
    return;
  const std::uint64_t common = std::min(before.size(), after.size());
  std::vector<std::byte> old_bytes;
  std::vector<std::byte> new_bytes;
  for (std::uint64_t offset = 0; offset < common; offset += old_bytes.size()) {
    old_bytes.resize(std::min(common - offset, kCompareBlockBytes));
    new_bytes.resize(old_bytes.size());
    before.read_at(offset, old_bytes);
    after.read_at(offset, new_bytes);
    if (std::memcmp(old_bytes.data(), new_bytes.data(), old_bytes.size()) == 0) continue;
    if (!change.first_difference) {
      const auto at = std::ranges::mismatch(old_bytes, new_bytes).in1 - old_bytes.begin();
      change.first_difference = offset + static_cast<std::uint64_t>(at);
    }
    std::uint32_t differing = 0;
    for (std::size_t i = 0; i < old_bytes.size(); ++i) {
      differing += old_bytes[i] != new_bytes[i] ? 1 : 0;
    }
    change.differing_bytes += differing;
  }
}

}  // namespace

PayloadDiff diff_payloads(const Calbin& before, const Calbin& after) {
  PayloadDiff diff;
  const auto after_payloads = payloads_of(after, before);
  for (const auto& [name, locate] : payloads_of(before, before)) {
    const auto counterpart = after_payloads.find(name);
    if (counterpart == after_payloads.end()) continue;  // The manifests' changes show it.
    const auto old_file = open_payload(locate);
    const auto new_file = open_payload(counterpart->second);
    PayloadChange change{name};
    if (old_file) change.size_before = old_file->size();
    if (new_file) change.size_after = new_file->size();
    if (old_file && new_file) compare_bytes(*old_file, *new_file, change);
    if (!old_file && !new_file) diff.not_compared.push_back(name);
    if (change.size_before != change.size_after || change.differing_bytes > 0) {
      diff.changes.push_back(std::move(change));
    }
  }
  return diff;
}

}  // namespace calrt::tools
