#include "files/byte_source.h"

#include <memory>

#include "files/input_file.h"
#include "support/copy_bytes.h"
#include "support/fail.h"

namespace calrt {

ByteSource ByteSource::open(const std::filesystem::path& path) {
  const auto file = std::make_shared<InputFile>(path);
  file->refuse_git_lfs_pointer();
  return {path, file->size(),
          [file](std::uint64_t offset, std::span<std::byte> out) { file->read_at(offset, out); }};
}

ByteSource ByteSource::in_memory(std::span<const std::byte> bytes, std::filesystem::path name) {
  return {std::move(name), bytes.size(), [bytes](std::uint64_t offset, std::span<std::byte> out) {
            copy_bytes(bytes.subspan(offset, out.size()), out.data());
          }};
}

void ByteSource::damaged(std::string_view problem, ErrorCode code) const {
  fail(code, "{}: {}; the file is damaged or cut short, so download it again", path.string(),
       problem);
}

}  // namespace calrt
