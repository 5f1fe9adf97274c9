#include "deploy/deployer.h"

#include <map>

#include "deploy/fingerprint.h"
#include "memory/range_set.h"
#include "package/describe.h"
#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

std::uint64_t weight_bytes_of(const Calbin& package) {
  std::uint64_t total = 0;
  for (const WeightPiece& piece : package.weights) total += piece.range.size * piece.chips.count();
  return total;
}

}  // namespace

Deployer::Deployer(const Calbin& package, DeployOptions options, RuntimeStats& stats)
    : package_(package),
      options_(std::move(options)),
      stats_(stats),
      weights_(package, options_.parameter_mode) {
  const std::vector<Finding> findings = check_calbin(package);
  throw_if_errors(findings);
  for (const Finding& finding : findings) {
    if (finding.code == "damaged_image") log_warning("{}", to_string(finding));
  }
  description_ = describe_package(package);
  description_.fingerprint = fingerprint();
  if (!options_.fingerprint_content) original_.emplace(package);
}

std::string Deployer::fingerprint() const {
  return fingerprint_package(
      package_, options_.fingerprint_content ? FileMark::Content : FileMark::ChangeTime);
}

void Deployer::deploy_weights(DeviceIo& device) {
  if (device.attach(description_)) {
    log_info("the weights are in place already");
  } else {
    write_weights(device);
  }
  if (original_) original_->start_hashing();
}

void Deployer::write_weights(DeviceIo& device) {
  const std::uint64_t total = weight_bytes_of(package_);
  log_info("deploying {} of weights", format_bytes(total));
  std::uint64_t done = 0;
  weights_.read(
      [&](const WeightPiece& piece, std::uint64_t offset, std::span<const std::byte> bytes) {
        for (const std::uint32_t chip : chips_of(piece.chips)) {
          device.write({chip, piece.range.address + offset}, bytes);
          done += bytes.size();
          stats_.bytes_deployed += bytes.size();
        }
        if (options_.progress) options_.progress(done, total);
      });
  log_info("deployed {} of weights", format_bytes(total));
}

void Deployer::check_unchanged() {
  const std::string now = fingerprint();
  if (now == description_.fingerprint) return;
  if (now != refused_fingerprint_ && original_ && original_->are_in_the_files()) {
    description_.fingerprint = now;
    return;
  }
  refused_fingerprint_ = now;
  fail(ErrorCode::BadPackage,
       "the files of {} have changed since it was deployed, so it cannot be deployed again; load "
       "it anew",
       description_.path);
}

std::uint64_t device_memory_of(const Calbin& package, std::span<const Submodel* const> graphs) {
  std::map<std::uint32_t, RangeSet> tensors_by_chip;
  for (const Submodel* graph : graphs) {
    auto& ranges = tensors_by_chip[graph->tensor_chip()];
    for (const Slot slot : {Slot::Ping, Slot::Pong}) {
      for (const Tensor& tensor : graph->inputs) ranges.add(tensor.range(slot));
      for (const Tensor& tensor : graph->outputs) ranges.add(tensor.range(slot));
    }
  }
  std::uint64_t total = weight_bytes_of(package);
  for (const auto& [chip, ranges] : tensors_by_chip) {
    for (const AddressRange& range : ranges.ranges()) total += range.size;
  }
  return total;
}

}  // namespace calrt
