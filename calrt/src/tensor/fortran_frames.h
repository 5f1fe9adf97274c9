#pragma once

#include <span>
#include <vector>

#include "files/file_or_pipe.h"

namespace calrt {

/// Gives the frames of a column-major array in row-major order. Its frame axis is the one that
/// varies fastest, so every frame is spread over the whole file, and a pass over that gathers
/// several.
class FortranFrames {
 public:
  /// `shape` is a frame's, and `size` an element's. `source` must have all the array left.
  FortranFrames(const FileOrPipe& source, std::uint64_t frames, std::vector<std::uint64_t> shape,
                std::size_t size);

  /// The next frame, which lasts until the next call.
  std::span<std::byte> next();

 private:
  void gather();

  const FileOrPipe& source_;
  std::uint64_t frames_;
  std::vector<std::uint64_t> shape_;
  std::size_t size_;
  std::uint64_t elements_;  ///< Of a frame.
  std::uint64_t batch_frames_;
  std::vector<std::byte> batch_;
  std::uint64_t next_ = 0;
};

}  // namespace calrt
