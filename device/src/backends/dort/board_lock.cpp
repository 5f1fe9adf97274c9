#include "backends/dort/board_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <thread>

#include "support/fail.h"
#include "support/log.h"

namespace calrt {
namespace {

constexpr std::chrono::milliseconds kLockRetry{50};

Descriptor open_lock(const std::filesystem::path& path) {
  // Reading is enough for flock(), and works on a file that another user made. O_EXCL never makes
  // a file through a link.
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  int file = ::open(path.c_str(), kFlags);
  if (file < 0 && errno == ENOENT) file = ::open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666);
  if (file < 0 && errno == EEXIST) file = ::open(path.c_str(), kFlags);
  if (file < 0) {
    const std::string reason = system_message();
    fail(ErrorCode::DeviceUnavailable,
         "{}: cannot open the board lock: {}; make its folder, or choose another with "
         "dort:lock=FILE",
         path.string(), reason);
  }
  return Descriptor(file);
}

}  // namespace

Descriptor lock_board(const std::filesystem::path& path, std::chrono::milliseconds wait) {
  Descriptor lock = open_lock(path);
  const auto deadline = std::chrono::steady_clock::now() + wait;
  for (bool first = true; ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0; first = false) {
    if (errno != EWOULDBLOCK) {
      const std::string reason = system_message();
      fail(ErrorCode::DeviceUnavailable, "{}: cannot lock: {}; choose another with dort:lock=FILE",
           path.string(), reason);
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      fail(ErrorCode::DeviceBusy,
           "the board is busy: another process holds {}; to wait for it, use "
           "dort:lock_wait=SECONDS",
           path.string());
    }
    if (first) log_warning("waiting for the process that holds {}", path.string());
    std::this_thread::sleep_for(kLockRetry);
  }
  return lock;
}

std::filesystem::path default_board_lock(const std::filesystem::path& usual,
                                         const std::filesystem::path& fallback) {
  if (std::error_code error; std::filesystem::is_directory(usual.parent_path(), error) ||
                             error == std::errc::permission_denied) {
    return usual;
  }
  log_warning(
      "{} is missing, so the board lock is {}, which only CALRT honours; set dort:lock=FILE",
      usual.parent_path().string(), fallback.string());
  return fallback;
}

}  // namespace calrt
