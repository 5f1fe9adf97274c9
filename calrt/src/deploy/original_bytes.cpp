#include "deploy/original_bytes.h"

#include <poll.h>
#include <sys/inotify.h>

#include <utility>

#include "calrt/error.h"
#include "deploy/fingerprint.h"
#include "deploy/weight_source.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

/// These take a few milliseconds, which is less than closing a watch does.
constexpr std::uint64_t kBytesHashedAtOnce = 16 << 20;

bool is_quick_to_hash(const Calbin& package) {
  std::uint64_t total = 0;
  for (const WeightPiece& piece : package.weights) total += piece.range.size;
  return total <= kBytesHashedAtOnce;
}

/// Empty if the system has no watches left.
Descriptor watch_for_writes(const Calbin& package) {
  Descriptor watches(::inotify_init1(IN_CLOEXEC));
  bool has_all = true;
  const auto watch = [&](const std::filesystem::path& path) {
    // A write through a mapping shows only when the file is closed.
    has_all &= ::inotify_add_watch(watches.get(), path.c_str(), IN_MODIFY | IN_CLOSE_WRITE) >= 0;
  };
  for (const WeightPiece& piece : package.weights) watch(package.path_of(piece));
  for (const Submodel& submodel : package.submodels) {
    for (const Program& program : submodel.programs) watch(package.path_of(submodel, program));
  }
  return has_all ? std::move(watches) : Descriptor();
}

bool saw_no_write(const Descriptor& watches) {
  pollfd request{.fd = watches.get(), .events = POLLIN};
  return watches && ::poll(&request, 1, 0) == 0;
}

}  // namespace

OriginalBytes::OriginalBytes(const Calbin& package)
    : package_(package),
      writes_(is_quick_to_hash(package) ? Descriptor() : watch_for_writes(package)),
      identity_(fingerprint_package(package, FileMark::ChangeTime)),
      last_written_(fingerprint_package(package, FileMark::WriteTime)) {
  if (!is_quick_to_hash(package)) return;
  digest_ = std::async(std::launch::deferred, [this] { return hash_originals(); });
  digest_.wait();
}

void OriginalBytes::start_hashing() {
  // Where no thread can be started, this leaves the work until its result is needed.
  if (!digest_.valid()) digest_ = std::async([this] { return hash_originals(); });
}

std::string OriginalBytes::hash_originals() {
  const Descriptor writes = std::move(writes_);
  const WaitWatch watch([this] { return is_abandoned_.load(); });
  try {
    std::string digest = digest_package(package_);
    const bool is_original = fingerprint_package(package_, FileMark::ChangeTime) == identity_ ||
                             (fingerprint_package(package_, FileMark::WriteTime) == last_written_ &&
                              saw_no_write(writes));
    return is_original ? digest : "";
  } catch (const Error&) {
    return "";  // Whoever needs the files next is told what is wrong with them.
  }
}

bool OriginalBytes::are_in_the_files() {
  start_hashing();
  const std::string now = digest_package(package_);
  while (digest_.wait_for(WaitWatch::kInterval) == std::future_status::timeout) {
    check_still_wanted();
  }
  return now == digest_.get();
}

}  // namespace calrt
