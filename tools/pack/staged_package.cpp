#include "pack/staged_package.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "calrt/calbin.h"
#include "files/input_file.h"
#include "files/output_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

namespace fs = std::filesystem;

fs::path resolved(const fs::path& path) {
  const fs::path whole = fs::weakly_canonical(fs::absolute(path));
  return whole.has_filename() ? whole : whole.parent_path();
}

Descriptor open_folder(const fs::path& path) {
  return Descriptor(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/// Makes a folder's entries outlast a power cut, where its file system can.
void sync_folder(const fs::path& path) {
  if (const Descriptor folder = open_folder(path)) ::fsync(folder.get());
}

constexpr std::string_view kInnerStage = ".calrt-partial";

/// Whether this is a folder that no rename can replace.
bool is_fixed_folder(const fs::path& path) {
  struct statx folder {};
  struct statx parent {};
  if (::statx(AT_FDCWD, path.c_str(), 0, STATX_TYPE, &folder) != 0 || !S_ISDIR(folder.stx_mode) ||
      ::statx(AT_FDCWD, path.parent_path().c_str(), 0, STATX_TYPE, &parent) != 0) {
    return false;
  }
  // Before Linux 5.8 only the device tells a mount point.
  return (folder.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 ||
         folder.stx_dev_major != parent.stx_dev_major ||
         folder.stx_dev_minor != parent.stx_dev_minor ||
         ::access(path.parent_path().c_str(), W_OK) != 0;
}

/// Without our own hidden folder, and the one that a new file system comes with.
std::vector<fs::path> contents_of(const fs::path& folder) {
  std::vector<fs::path> names;
  for (const auto& entry : fs::directory_iterator(folder)) {
    fs::path name = entry.path().filename();
    if (name != kInnerStage && name != "lost+found") names.push_back(std::move(name));
  }
  return names;
}

/// Replaces nothing. The manifest comes last, so that `to` is no package until it is whole.
void move_contents(const fs::path& from, const fs::path& to) {
  std::vector<fs::path> names = contents_of(from);
  std::partition(names.begin(), names.end(),
                 [](const fs::path& name) { return name != kModelManifest; });
  for (const fs::path& name : names) {
    if (name == kModelManifest) sync_folder(to);
    if (is_present(to / name)) {
      fail(ErrorCode::Io, "{}: is in the way of {}; move it away and pack again",
           (to / name).string(), (from / name).string());
    }
    fs::rename(from / name, to / name);
  }
  sync_folder(to);
}

bool is_package(const fs::path& folder) {
  try {
    return fs::is_directory(folder) && !load_calbin(folder).submodels.empty();
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

StagedPackage::StagedPackage(const fs::path& place, bool replace) : replace_(replace) {
  if (place.empty()) fail(ErrorCode::Usage, "OUT is empty; name the folder to make");
  place_ = resolved(place);
  stage_is_inside_ = is_fixed_folder(place_);
  stage_ = stage_is_inside_ ? place_ / kInnerStage
                            : place_.parent_path() /
                                  fmt::format(".{}{}", place_.filename().string(), kInnerStage);
  if (stage_is_inside_ && fs::exists(stage_)) {
    lock_stage();
    settle_place();
  }
  check_place();
  if (!stage_is_inside_ && place_ == fs::current_path()) {
    fail(ErrorCode::BadInput, "{}: is the current folder, which cannot be replaced; name a new one",
         place_.string());
  }
  if (!lock_) lock_stage();
  // Both are there only after a kill between swap_with_old()'s two steps.
  if (!fs::exists(place_) && fs::exists(stage_ / "old") && fs::exists(folder())) {
    fs::rename(stage_ / "old", place_);
    check_place();
  }
  for (const char* leftover : {"old", "new", "ready"}) fs::remove_all(stage_ / leftover);
  make_folder(folder());
}

StagedPackage::~StagedPackage() {
  try {
    if (stage_is_inside_) settle_place();
    fs::remove_all(stage_);
  } catch (const std::exception&) {
    // The stage stays, with whatever could not be put in place, for the next run.
  }
}

bool StagedPackage::check_place() const {
  if (!fs::exists(place_)) return false;
  if (stage_is_inside_ ? contents_of(place_).empty()
                       : fs::is_directory(place_) && fs::is_empty(place_))
    return false;
  if (!is_package(place_)) {
    fail(ErrorCode::BadInput,
         "{}: exists and is no package, so not even --force replaces it; name a new folder",
         place_.string());
  }
  if (!replace_) {
    fail(ErrorCode::BadInput, "{}: is a package already; add --force to replace it",
         place_.string());
  }
  return true;
}

void StagedPackage::lock_stage() {
  make_folder(stage_);
  lock_ = open_folder(stage_);
  if (!lock_) fail_to("open a folder to build it in");
  // Some network file systems have no locks on folders; packing there goes unguarded.
  const bool held = ::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  struct stat status {};
  const bool removed = ::fstat(lock_.get(), &status) == 0 && status.st_nlink == 0;
  if (held || removed) {
    fail(ErrorCode::Io,
         "{}: another calrt-pack is making it; wait for that one, or name another folder",
         place_.string());
  }
}

void StagedPackage::check_outside(const fs::path& path) const {
  const fs::path inner = resolved(path);
  if (std::ranges::mismatch(place_, inner).in1 == place_.end()) {
    fail(ErrorCode::BadInput, "{}: would be lost when {} is replaced; name another folder to make",
         path.string(), place_.string());
  }
}

void StagedPackage::check_room_for(std::uint64_t bytes) const {
  std::error_code error;
  const fs::space_info space = fs::space(stage_, error);
  // A file system that does not know its size reports 0.
  if (!error && space.capacity > 0 && space.available < bytes) {
    fail(ErrorCode::Io,
         "{}: the package needs {} and the disk has {} free; make room, or use another",
         place_.string(), format_bytes(bytes), format_bytes(space.available));
  }
}

void StagedPackage::commit() {
  for (const auto& entry : fs::directory_iterator(folder())) sync_folder(entry.path());
  sync_folder(folder());
  const bool replaces = check_place();
  if (stage_is_inside_) {
    fill_place();
  } else if (replaces) {
    swap_with_old();
  } else if (::rename(folder().c_str(), place_.c_str()) != 0) {
    fail_to("move the package there");
  }
  sync_folder(place_.parent_path());
}

void StagedPackage::swap_with_old() {
  if (::renameat2(AT_FDCWD, folder().c_str(), AT_FDCWD, place_.c_str(), RENAME_EXCHANGE) == 0)
    return;
  // Not every file system can exchange. In two steps, the place is empty for a moment.
  const fs::path old = stage_ / "old";
  if (::rename(place_.c_str(), old.c_str()) != 0) fail_to("move the old package away");
  if (::rename(folder().c_str(), place_.c_str()) != 0) {
    const int reason = errno;
    ::rename(old.c_str(), place_.c_str());
    fail_to("move the package there", reason);
  }
}

void StagedPackage::fill_place() {
  const fs::path old = stage_ / "old";
  make_folder(old);
  if (is_present(place_ / kModelManifest))
    fs::rename(place_ / kModelManifest, old / kModelManifest);
  move_contents(place_, old);
  fs::rename(folder(), stage_ / "ready");
  sync_folder(stage_);
  settle_place();
}

void StagedPackage::settle_place() const {
  if (fs::exists(stage_ / "ready")) {
    move_contents(stage_ / "ready", place_);
  } else if (fs::exists(stage_ / "old") && fs::exists(folder())) {
    move_contents(stage_ / "old", place_);
  }
}

void StagedPackage::fail_to(std::string_view action, int number) const {
  fail(ErrorCode::Io, "{}: cannot {}: {}; name a new folder inside one that you can write to",
       place_.string(), action, system_message(number));
}

}  // namespace calrt::tools
