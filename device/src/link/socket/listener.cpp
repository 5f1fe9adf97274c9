#include "link/socket/listener.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>

#include <thread>

#include "link/socket/socket_stream.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

// Between bind() and listen() a live socket looks stale, so servers that start together take
// turns. Anyone may lock a folder, so a lock that does not come is done without.
Descriptor lock_folder_of(const std::filesystem::path& path) {
  const std::filesystem::path folder = path.has_parent_path() ? path.parent_path() : ".";
  Descriptor lock(::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  const LinkDeadline deadline(std::chrono::seconds(1));
  while (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK &&
         !deadline.passed()) {
    std::this_thread::sleep_for(kRetryInterval);
  }
  return lock;
}

void remove_stale_socket(const std::filesystem::path& path, const sockaddr_un& address) {
  struct stat file {};
  if (::lstat(path.c_str(), &file) != 0) return;
  const std::string name = printable(path.native());
  if (!S_ISSOCK(file.st_mode)) {
    fail(ErrorCode::Io, "{} exists and is not a socket; choose another path", name);
  }
  if (connect_socket(new_socket(), address) != ECONNREFUSED) {
    fail(ErrorCode::DeviceBusy, "the socket {} is in use; stop its server or choose another path",
         name);
  }
  if (::unlink(path.c_str()) != 0) {
    fail(ErrorCode::Io, "cannot replace the stale socket {}: {}", name, system_message());
  }
}

}  // namespace

SocketListener::SocketListener(const std::filesystem::path& path,
                               std::filesystem::perms permissions)
    : path_(path), socket_(new_socket()) {
  const sockaddr_un address = socket_address(path);
  const Descriptor lock = lock_folder_of(path);
  remove_stale_socket(path, address);
  // Nobody can connect before listen(), so the file's first permissions let nobody in.
  if (::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      ::lstat(path.c_str(), &file_) != 0 ||
      ::chmod(path.c_str(), static_cast<mode_t>(permissions)) != 0 ||
      ::listen(socket_.get(), SOMAXCONN) != 0) {
    const std::string reason = system_message();
    close();
    fail(ErrorCode::Io, "cannot listen at {}: {}", printable(path.native()), reason);
  }
}

Descriptor SocketListener::accept() const {
  return Descriptor(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
}

void SocketListener::close() noexcept {
  struct stat now {};
  // The path may have been given to another server since.
  if (socket_ && ::lstat(path_.c_str(), &now) == 0 && now.st_dev == file_.st_dev &&
      now.st_ino == file_.st_ino) {
    ::unlink(path_.c_str());
  }
  socket_ = Descriptor();
}

}  // namespace calrt
