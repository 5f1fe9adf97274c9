#include "files/output_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>

#include "harness/check.h"
#include "harness/scratch.h"

namespace calrt::test {
namespace {

namespace fs = std::filesystem;

std::ptrdiff_t entries_in(const Scratch& folder) {
  return std::distance(fs::directory_iterator(folder.path()), fs::directory_iterator());
}

TEST_CASE("a file changes only on commit, and leaves nothing behind") {
  const Scratch folder;
  const fs::path path = folder.write("result", "old");
  OutputFile(path).write("abandoned");
  CHECK(entries_in(folder) == 1);
  OutputFile file(path);
  file.write("new ");
  file.write("text");
  CHECK(read_file(path) == "old");
  file.commit();
  CHECK(read_file(path) == "new text");
  CHECK(entries_in(folder) == 1);
}

TEST_CASE("a write that runs out of room keeps the old file") {
  const Scratch folder;
  const fs::path path = folder.write("result", "old");
  const auto write_with_little_room = [&] {
    struct Room {
      Room() {
        ::getrlimit(RLIMIT_FSIZE, &usual);
        const rlimit little{100, usual.rlim_max};
        ::setrlimit(RLIMIT_FSIZE, &little);
      }
      ~Room() {
        ::setrlimit(RLIMIT_FSIZE, &usual);
        std::signal(SIGXFSZ, handler);
      }
      rlimit usual{};
      void (*handler)(int) = std::signal(SIGXFSZ, SIG_IGN);
    } const room;
    write_file(path, std::string(200, 'x'));
  };
  CHECK_ERROR(write_with_little_room(), Io, "result: cannot write", "free space");
  CHECK(read_file(path) == "old");
  CHECK(entries_in(folder) == 1);
}

TEST_CASE("a private file stays private") {
  const Scratch folder;
  const fs::path path = folder.write("result", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  write_file(path, "new");
  CHECK(fs::status(path).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
}

TEST_CASE("a link is written through, even before its target exists") {
  const Scratch folder;
  fs::create_symlink("target", folder / "link");
  for (const std::string text : {"first", "second"}) {
    write_file(folder / "link", text);
    CHECK(fs::is_symlink(folder / "link"));
    CHECK(read_file(folder / "target") == text);
  }
}

TEST_CASE("a pipe is written, not replaced") {
  const Scratch folder;
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  const Descriptor reader(::open((folder / "pipe").c_str(), O_RDONLY | O_NONBLOCK));
  write_file(folder / "pipe", "data");
  std::string received(4, ' ');
  CHECK(::read(reader.get(), received.data(), received.size()) == 4);
  CHECK(received == "data");
}

TEST_CASE("a log that stderr is appended to keeps what it holds") {
  const Scratch folder;
  const fs::path log = folder.write("log", "earlier ");
  const Descriptor usual(::dup(STDERR_FILENO));
  ::dup2(Descriptor(::open(log.c_str(), O_WRONLY | O_APPEND)).get(), STDERR_FILENO);
  CHECK_NOTHROW(write_file(log, "later"));
  ::dup2(usual.get(), STDERR_FILENO);
  CHECK(read_file(log) == "earlier later");
}

TEST_CASE("a path that cannot be written is named") {
  const Scratch folder;
  CHECK_ERROR(write_file(folder / "absent/file", "x"), Io, "absent/file: cannot write: No such");
  CHECK_ERROR(write_file(folder.path(), "x"), Io, "Is a directory");
  fs::create_symlink("loop", folder / "loop");
  CHECK_ERROR(write_file(folder / "loop", "x"), Io, "symbolic links");
  CHECK_ERROR(make_folder(folder.write("file", "") / "below"), Io, "cannot make the folder");
  make_folder(folder / "a/b");
  make_folder(folder / "a/b");
  CHECK(fs::is_directory(folder / "a/b"));
}

}  // namespace
}  // namespace calrt::test
