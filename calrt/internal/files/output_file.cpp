#include "files/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <atomic>

#include "support/fail.h"

namespace calrt {
namespace {

/// The standard stream that is redirected to this file, or -1.
int standard_stream_to(const struct stat& file) {
  for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat stream {};
    if (::fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev &&
        stream.st_ino == file.st_ino) {
      return descriptor;
    }
  }
  return -1;
}

std::string name_in_proc(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

/// A file that goes with the process unless it is given a name. Not every system has them.
Descriptor open_unnamed(const std::filesystem::path& folder, mode_t mode) {
  Descriptor file(::open(("." / folder).c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode));
  return file && ::access(name_in_proc(file).c_str(), F_OK) == 0 ? std::move(file) : Descriptor();
}

/// Offers `create` hidden names in `folder` until one is free. Empty, with errno, if it fails.
template <typename Create>
std::filesystem::path create_hidden(const std::filesystem::path& folder, Create create) {
  static std::atomic<unsigned> counter;
  while (true) {
    auto name = folder / fmt::format(".calrt-{}-{}.partial", ::getpid(), counter++);
    if (create(name.c_str())) return name;
    if (errno != EEXIST) return {};
  }
}

}  // namespace

std::filesystem::path through_links(std::filesystem::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMaxLinks && std::filesystem::is_symlink(path, error); ++links) {
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  }
  return path;
}

OutputFile::OutputFile(const std::filesystem::path& path) : path_(path) {
  if (path == "-") {
    descriptor_ = Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (!descriptor_) fail_with_errno();
    return;
  }
  struct stat existing {};
  const bool exists = ::stat(path.c_str(), &existing) == 0;
  if (!exists && errno != ENOENT) fail_with_errno();
  if (exists && !S_ISREG(existing.st_mode)) {
    descriptor_ = Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
  } else if (const int stream = exists ? standard_stream_to(existing) : -1; stream >= 0) {
    // Replacing the file behind "/dev/stdout >> log" would lose what it holds.
    descriptor_ = Descriptor(::fcntl(stream, F_DUPFD_CLOEXEC, 0));
  } else {
    path_ = through_links(path);
    // A private file must stay private when it is replaced.
    open_replacement(exists ? existing.st_mode & 0777 : 0666);
  }
  if (!descriptor_) fail_with_errno();
}

void OutputFile::open_replacement(mode_t mode) {
  awaits_commit_ = true;
  descriptor_ = open_unnamed(path_.parent_path(), mode);
  if (descriptor_) return;
  temporary_ = create_hidden(path_.parent_path(), [&](const char* name) {
    descriptor_ = Descriptor(::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    return static_cast<bool>(descriptor_);
  });
}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_with_errno();
    bytes = bytes.subspan(static_cast<std::size_t>(count));
  }
}

void OutputFile::commit(Outlast outlast) {
  if (!awaits_commit_) return;
  if (outlast == Outlast::PowerLoss && ::fsync(descriptor_.get()) != 0) fail_with_errno();
  if (temporary_.empty()) {
    // A new link cannot replace a file; only a rename can.
    temporary_ = create_hidden(path_.parent_path(), [&](const char* name) {
      const std::string unnamed = name_in_proc(descriptor_);
      return ::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
  }
  if (temporary_.empty() || ::rename(temporary_.c_str(), path_.c_str()) != 0) fail_with_errno();
  awaits_commit_ = false;
  temporary_.clear();
}

void OutputFile::fail_with_errno() const {
  const std::string reason = system_message();
  fail(ErrorCode::Io, "{}: cannot write: {}; check the folder, its permissions and its free space",
       path_.string(), reason);
}

void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes,
                Outlast outlast) {
  OutputFile file(path);
  file.write(bytes);
  file.commit(outlast);
}

void write_file(const std::filesystem::path& path, std::string_view text, Outlast outlast) {
  write_file(path, std::as_bytes(std::span(text)), outlast);
}

void make_folder(const std::filesystem::path& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) {
    fail(ErrorCode::Io, "{}: cannot make the folder: {}; choose another path", path.string(),
         error.message());
  }
}

}  // namespace calrt
