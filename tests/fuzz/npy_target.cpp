#include <algorithm>

#include "fuzz/targets.h"
#include "tensor/npy.h"
#include "tensor/tensor_file.h"

namespace calrt::test {
namespace {

NpyHeader npy_header_of(std::string_view file) {
  if (!file.starts_with(kNpyMagic)) throw Error(ErrorCode::BadInput, "no .npy file");
  file.remove_prefix(kNpyMagic.size());
  return read_npy_header([&](std::size_t count) {
    if (count > file.size()) throw Error(ErrorCode::BadInput, "too short");
    std::string text(file.substr(0, count));
    file.remove_prefix(count);
    return text;
  });
}

/// Returns how many elements there were.
std::uint64_t read_every_frame(const std::filesystem::path& path, const TensorView& view) {
  TensorReader reader(path, {"x", {.name = "x", .byte_size = view.byte_size()}, view});
  const std::uint64_t frames = reader.frames().value_or(1);
  for (std::uint64_t frame = 0; frame < frames && view.byte_size() > 0; ++frame) {
    expect(reader.next().size() == view.byte_size(), "a frame fills its tensor");
  }
  return frames * view.element_count();
}

}  // namespace

// The tensor is made to suit the file's header, so that its elements are reached.
void fuzz_npy(std::string_view input) {
  const NpyHeader header = npy_header_of(input);
  const NpyHeader again = npy_header_of(format_npy_header(header.type, header.shape));
  expect(again.shape == header.shape && again.type == header.type, "a header reads back");

  const MemoryFile file(input);
  bool was_read = false;
  for (std::size_t skipped = 0; skipped <= std::min<std::size_t>(1, header.shape.size());
       ++skipped) {
    for (int type = static_cast<int>(DataType::Bf16); type <= static_cast<int>(DataType::U64);
         ++type) {
      const TensorView view{static_cast<DataType>(type),
                            {header.shape.begin() + static_cast<int>(skipped), header.shape.end()}};
      was_read |= succeeds([&] {
        expect(read_every_frame(file.path(), view) * number_size(header.type) < input.size(),
               "every element is in the file");
      });
    }
  }
  if (!was_read) throw Error(ErrorCode::BadInput, "no tensor takes it");
}

}  // namespace calrt::test
