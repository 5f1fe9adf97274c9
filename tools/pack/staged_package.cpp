#include "pack/staged_package.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>

#include "calrt/calbin.h"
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
  stage_ = place_.parent_path() / fmt::format(".{}.calrt-partial", place_.filename().string());
  check_place();
  if (place_ == fs::current_path()) {
    fail(ErrorCode::BadInput, "{}: is the current folder, which cannot be replaced; name a new one",
         place_.string());
  }
  lock_stage();
  // Both are there only after a kill between swap_with_old()'s two steps.
  if (!fs::exists(place_) && fs::exists(stage_ / "old") && fs::exists(folder())) {
    fs::rename(stage_ / "old", place_);
    check_place();
  }
  for (const char* leftover : {"new", "old"}) fs::remove_all(stage_ / leftover);
  make_folder(folder());
}

StagedPackage::~StagedPackage() {
  std::error_code ignored;
  fs::remove_all(stage_, ignored);
}

bool StagedPackage::check_place() const {
  if (!fs::exists(place_) || (fs::is_directory(place_) && fs::is_empty(place_))) return false;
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
  if (!lock_) fail_to("open a folder beside it");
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
  if (check_place()) {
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

void StagedPackage::fail_to(std::string_view action, int number) const {
  fail(ErrorCode::Io, "{}: cannot {}: {}; name a new folder inside one that you can write to",
       place_.string(), action, system_message(number));
}

}  // namespace calrt::tools
