#include "deploy/deployer.h"

#include <map>

#include "memory/footprint.h"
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
  description_.fingerprint = fingerprint_package(package, options_.fingerprint_content);
}

void Deployer::deploy_weights(DeviceIo& device) {
  if (device.attach(description_)) {
    log_info("the weights are in place already");
  } else if (deployed_digest_.empty() && !options_.fingerprint_content) {
    deployed_digest_ =
        digest_package(package_, [&](const ByteSink& hash) { write_weights(device, hash); });
  } else {
    write_weights(device, nullptr);
  }
}

void Deployer::write_weights(DeviceIo& device, const ByteSink& also) {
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
        if (also) also(bytes);
        if (options_.progress) options_.progress(done, total);
      });
  log_info("deployed {} of weights", format_bytes(total));
}

bool Deployer::has_deployed_bytes() const {
  const auto read_weights = [&](const ByteSink& hash) {
    // Not through `weights_`, which may hold the old bytes in memory.
    WeightSource(package_, ParameterMode::Stream)
        .read([&](const WeightPiece&, std::uint64_t, std::span<const std::byte> bytes) {
          hash(bytes);
        });
  };
  return !deployed_digest_.empty() && digest_package(package_, read_weights) == deployed_digest_;
}

void Deployer::check_unchanged() {
  const std::string now = fingerprint_package(package_, options_.fingerprint_content);
  if (now == description_.fingerprint) return;
  // A chmod moves the change time just as a write does, so only the bytes can tell them apart.
  if (now != refused_fingerprint_ && has_deployed_bytes()) {
    description_.fingerprint = now;
    return;
  }
  refused_fingerprint_ = now;
  const bool never_read = deployed_digest_.empty() && !options_.fingerprint_content;
  fail(ErrorCode::BadPackage,
       "the files of {} have changed since it was deployed, so it cannot be deployed again; load "
       "it anew{}",
       description_.path,
       never_read ? ". With --fingerprint content, only a change of their bytes counts" : "");
}

std::uint64_t device_memory_of(const Calbin& package, std::span<const Submodel* const> graphs) {
  std::map<std::uint32_t, std::vector<AddressRange>> tensors_by_chip;
  for (const Submodel* graph : graphs) {
    auto& ranges = tensors_by_chip[graph->tensor_chip()];
    for (const Slot slot : {Slot::Ping, Slot::Pong}) {
      for (const Tensor& tensor : graph->inputs) ranges.push_back(tensor.range(slot));
      for (const Tensor& tensor : graph->outputs) ranges.push_back(tensor.range(slot));
    }
  }
  std::uint64_t total = weight_bytes_of(package);
  for (const auto& [chip, ranges] : tensors_by_chip) {
    for (const AddressRange& range : merge_ranges(ranges)) total += range.size;
  }
  return total;
}

}  // namespace calrt
