#include "files/input_file.h"

#include <sys/stat.h>

#include <array>

#include "harness/check.h"
#include "harness/sample_package.h"

namespace calrt::test {
namespace {

TEST_CASE("a file is read at an offset or whole, within a limit") {
  const Scratch folder;
  const InputFile file(folder.write("a", "0123456789"));
  std::array<char, 3> bytes{};
  file.read_at(7, std::as_writable_bytes(std::span(bytes)));
  CHECK(bytes == std::array{'7', '8', '9'});
  CHECK_ERROR(file.read_at(8, std::as_writable_bytes(std::span(bytes))), BadInput,
              "has no byte 10");
  CHECK(file.read_all(10).size() == 10);
  CHECK_ERROR(file.read_all(9), LimitExceeded, "has 10 bytes and the limit is 9 B");
  std::filesystem::resize_file(file.path(), 4);
  CHECK_ERROR(file.read_all(10), BadInput, "changed while it was read");
}

TEST_CASE("what is no regular file is refused without blocking") {
  const Scratch folder;
  REQUIRE(::mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_ERROR(InputFile(folder / "pipe"), BadInput, "pipe: is a FIFO");
  CHECK_ERROR(InputFile(folder.path(), ErrorCode::BadPackage), BadPackage, "is a folder");
  CHECK_ERROR(InputFile(folder / "absent"), BadInput, "absent: cannot open: No such file");
}

TEST_CASE("a Git LFS pointer is told from a file that only starts like one") {
  const Scratch folder;
  CHECK_ERROR(read_text_file(folder.write("pointer", kLfsPointer), 1000), BadInput, "git lfs pull");
  const std::string essay = std::string(kLfsPointer) + std::string(1024, 'x');
  CHECK(read_text_file(folder.write("essay", essay), 2000) == essay);
  CHECK(read_text_file(folder.write("empty", ""), 0).empty());
}

TEST_CASE("saved text becomes UTF-8 with Unix line ends") {
  using namespace std::string_view_literals;
  CHECK(decode_text("\xEF\xBB\xBFx\r\ny\rz\r\r\n") == "x\ny\nz\n\n");
  CHECK(decode_text("\xFF\xFE\xE9\0\r\0\n\0\x3D\xD8\x00\xDE"sv) == "é\n😀");
  CHECK(decode_text("\xFE\xFF\0\xE9\xD8\x3D\xDE\x00"sv) == "é😀");
  CHECK(decode_text("\xFF\xFE\x3D\xD8x\0y"sv) == "\uFFFDx\uFFFD");
  CHECK(decode_text("caf\xE9") == "caf\xE9");
}

}  // namespace
}  // namespace calrt::test
