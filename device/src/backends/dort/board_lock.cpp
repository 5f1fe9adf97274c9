#include "backends/dort/board_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <thread>

#include "registry/processes.h"
#include "support/fail.h"
#include "support/log.h"
#include "support/wait_watch.h"

namespace calrt {
namespace {

constexpr std::chrono::milliseconds kLockRetry{50};

/// Empty, with errno set, if it cannot be opened.
Descriptor open_lock(const std::filesystem::path& path) {
  // Reading is enough for flock(), and works on a file that another user made. O_EXCL never makes
  // a file through a link.
  constexpr int kFlags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY;
  int file = ::open(path.c_str(), kFlags);
  if (file < 0 && errno == ENOENT) {
    file = ::open(path.c_str(), kFlags | O_CREAT | O_EXCL, 0666);
    // Whatever the umask: other users' scripts open the file for writing, and it stays for good.
    if (file >= 0) ::fchmod(file, 0666);
  }
  if (file < 0 && errno == EEXIST) file = ::open(path.c_str(), kFlags);
  return Descriptor(file);
}

bool lock_exists(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

}  // namespace

std::vector<std::filesystem::path> board_lock_files(const DortOptions& options,
                                                    std::string_view pci_address) {
  std::vector<std::filesystem::path> paths;
  if (const auto& folder = options.lock_folder) {
    paths.push_back(*folder / "board.lock");
    if (!pci_address.empty()) paths.push_back(*folder / fmt::format("board-{}.lock", pci_address));
    // Where only root may add files, those that are there are the ones that the site uses.
    if (::access(folder->c_str(), W_OK) != 0 && std::ranges::any_of(paths, lock_exists)) {
      std::erase_if(paths, [](const auto& path) { return !lock_exists(path); });
    }
  }
  if (options.lock_file) paths.push_back(*options.lock_file);
  return paths;
}

BoardLocks::BoardLocks(const std::vector<std::filesystem::path>& paths,
                       std::chrono::milliseconds wait) {
  const auto deadline = std::chrono::steady_clock::now() + wait;
  while (const std::filesystem::path* held = try_to_take(paths)) {
    if (std::chrono::steady_clock::now() >= deadline) {
      fail(ErrorCode::DeviceBusy,
           "the board is busy: {} is held by {}; to wait for it, use dort:lock_wait=SECONDS",
           held->string(), to_string(lock_holders(*held)));
    }
    if (WaitWatch::given_up()) {
      fail(ErrorCode::DeviceTimeout, "given up while waiting for {}", held->string());
    }
    if (!std::exchange(had_to_wait_, true)) {
      log_warning("waiting for {}, which is held by {}", held->string(),
                  to_string(lock_holders(*held)));
    }
    std::this_thread::sleep_for(kLockRetry);
  }
}

// Holding one lock while waiting for the next could deadlock with a script that goes the other way.
const std::filesystem::path* BoardLocks::try_to_take(
    const std::vector<std::filesystem::path>& paths) {
  std::vector<Descriptor> taken;
  for (auto path = paths.begin(); path != paths.end(); ++path) {
    // A site may have linked one name to the other.
    const bool is_taken = std::any_of(paths.begin(), path, [&](const auto& earlier) {
      std::error_code ignored;
      return std::filesystem::equivalent(earlier, *path, ignored);
    });
    if (is_taken) continue;
    const Descriptor& file = taken.emplace_back(open_lock(*path));
    if (file && ::flock(file.get(), LOCK_EX | LOCK_NB) == 0) continue;
    if (file && errno == EWOULDBLOCK) return &*path;
    const std::string reason = system_message();
    fail(ErrorCode::DeviceUnavailable,
         "{}: cannot take the board lock: {}; make its folder, or choose another with "
         "dort:lock_dir=DIR or dort:lock=FILE",
         path->string(), reason);
  }
  files_ = std::move(taken);
  return nullptr;
}

std::vector<int> BoardLocks::descriptors() const {
  std::vector<int> numbers;
  for (const Descriptor& file : files_) numbers.push_back(file.get());
  return numbers;
}

std::filesystem::path default_board_lock(const std::filesystem::path& usual,
                                         const std::filesystem::path& fallback) {
  if (std::error_code error; std::filesystem::is_directory(usual.parent_path(), error) ||
                             error == std::errc::permission_denied) {
    return usual;
  }
  log_warning(
      "{} is missing, so the board lock is {}, which only CALRT honours; set dort:lock_dir=DIR or "
      "dort:lock=FILE",
      usual.parent_path().string(), fallback.string());
  return fallback;
}

}  // namespace calrt
