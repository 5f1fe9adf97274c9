#include "tensor/fortran_frames.h"

#include <algorithm>
#include <cstring>

#include "support/checked.h"

namespace calrt {
namespace {

constexpr std::uint64_t kFortranBatchBytes = 32 << 20;
constexpr std::uint64_t kFortranWindowBytes = 1 << 20;
/// Reading past this many bytes costs less than another system call.
constexpr std::uint64_t kLongestGapRead = 4096;

/// Walks a shape in column-major order, and knows each element's row-major position.
class ColumnMajorWalk {
 public:
  explicit ColumnMajorWalk(std::span<const std::uint64_t> shape) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      axes_.push_back({shape[axis], checked_product(1, shape.subspan(axis + 1)).value_or(0)});
    }
  }

  std::uint64_t position() const { return position_; }

  void advance() {
    for (Axis& axis : axes_) {
      position_ += axis.stride;
      if (++axis.index < axis.length) return;
      position_ -= axis.length * axis.stride;
      axis.index = 0;
    }
  }

 private:
  struct Axis {
    std::uint64_t length;
    std::uint64_t stride;
    std::uint64_t index = 0;
  };

  std::vector<Axis> axes_;
  std::uint64_t position_ = 0;
};

}  // namespace

FortranFrames::FortranFrames(const FileOrPipe& source, std::uint64_t frames,
                             std::vector<std::uint64_t> shape, std::size_t size)
    : source_(source),
      frames_(frames),
      shape_(std::move(shape)),
      size_(size),
      elements_(checked_product(1, shape_).value_or(0)),
      batch_frames_(std::clamp<std::uint64_t>(
          kFortranBatchBytes / std::max<std::uint64_t>(elements_ * size, 1), 1, frames)),
      batch_(batch_frames_ * elements_ * size) {}

std::span<std::byte> FortranFrames::next() {
  if (next_ % batch_frames_ == 0) gather();
  return std::span(batch_).subspan(next_++ % batch_frames_ * elements_ * size_, elements_ * size_);
}

// The file has a run for each element: its value in every frame.
void FortranFrames::gather() {
  const std::uint64_t count = std::min(batch_frames_, frames_ - next_);
  const std::uint64_t run_bytes = frames_ * size_;
  const std::uint64_t runs_at_once =
      run_bytes - count * size_ > kLongestGapRead
          ? 1
          : std::max<std::uint64_t>(kFortranWindowBytes / run_bytes, 1);
  ColumnMajorWalk walk(shape_);
  std::vector<std::byte> window;
  for (std::uint64_t first = 0; first < elements_; first += runs_at_once) {
    const std::uint64_t runs = std::min(runs_at_once, elements_ - first);
    window.resize((runs - 1) * run_bytes + count * size_);
    source_.read_ahead(first * run_bytes + next_ * size_, window);
    for (std::uint64_t run = 0; run < runs; ++run, walk.advance()) {
      for (std::uint64_t frame = 0; frame < count; ++frame) {
        std::memcpy(&batch_[(frame * elements_ + walk.position()) * size_],
                    &window[run * run_bytes + frame * size_], size_);
      }
    }
  }
}

}  // namespace calrt
