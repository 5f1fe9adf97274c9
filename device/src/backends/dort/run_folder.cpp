#include "backends/dort/run_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cstdio>

#include "files/temporary_folder.h"
#include "support/fail.h"

namespace calrt {
namespace {

constexpr std::string_view kRunFolderPrefix = "calrt-dort";
constexpr const char* kInUseName = ".in-use";

void remove_unless_in_use(const std::filesystem::path& folder) {
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) ||
      status.st_uid != ::geteuid()) {
    return;
  }
  const Descriptor in_use(::open((folder / kInUseName).c_str(), O_RDONLY | O_CLOEXEC));
  if (std::error_code ignored; in_use && ::flock(in_use.get(), LOCK_EX | LOCK_NB) == 0) {
    std::filesystem::remove_all(folder, ignored);
  }
}

}  // namespace

RunFolder::RunFolder() : path_(make_temporary_folder(kRunFolderPrefix)) {
  // Locked before it has the name that a sweep looks for.
  const auto unlocked = path_ / ".new";
  in_use_ = Descriptor(::open(unlocked.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (!in_use_ || ::flock(in_use_.get(), LOCK_EX) != 0 ||
      ::rename(unlocked.c_str(), (path_ / kInUseName).c_str()) != 0) {
    const std::string reason = system_message();
    fail(ErrorCode::Io, "{}: cannot lock the folder: {}; set TMPDIR to another folder",
         path_.string(), reason);
  }
}

RunFolder::~RunFolder() {
  in_use_ = {};
  remove_unless_in_use(path_);
}

void RunFolder::sweep() {
  std::error_code error;
  for (std::filesystem::directory_iterator next(temporary_parent(), error), end;
       !error && next != end; next.increment(error)) {
    if (next->path().filename().native().starts_with(kRunFolderPrefix)) {
      remove_unless_in_use(next->path());
    }
  }
}

}  // namespace calrt
