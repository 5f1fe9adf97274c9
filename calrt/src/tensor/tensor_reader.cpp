#include <algorithm>
#include <utility>

#include "calrt/tensor_buffer.h"
#include "support/checked.h"
#include "support/fail.h"
#include "support/log.h"
#include "tensor/fortran_frames.h"
#include "tensor/npy.h"
#include "tensor/tensor_file.h"
#include "text/text.h"

namespace calrt {
namespace {

/// How a tensor of plain words could be typed to take this array.
std::string typing_advice(const TensorPort& port, const NpyHeader& header) {
  if (!is_plain_words(port.view)) return "save it in that shape";
  const std::size_t size = number_size(header.type);
  TensorView guess{parse_data_type(to_string(header.type)), header.shape};
  if (header.type <= NumberType::F64 && size > 2) {
    guess.type =
        guess.element_count() * 2 == port.tensor.byte_size ? DataType::Bf16 : DataType::F32;
  }
  const bool fits = guess.byte_size() == port.tensor.byte_size;
  return fmt::format("say what it really holds, in calrt.json or with --tensor {}={}",
                     printable(port.name), fits ? format_tensor_view(guess) : "SHAPExTYPE");
}

}  // namespace

class TensorReader::State {
 public:
  State(const std::filesystem::path& path, TensorPort port, std::optional<std::uint64_t> raw_frames)
      : name_(path == "-" ? "stdin" : path.string()), port_(std::move(port)), source_(path) {
    if (port_.tensor.byte_size > kMaxHostTensorBytes) {
      fail(ErrorCode::LimitExceeded, "{} has {}, and a tensor from a file at most {}",
           quote(port_.name), format_bytes(port_.tensor.byte_size),
           format_bytes(kMaxHostTensorBytes));
    }
    naming_the_file([&] {
      source_.peek(kNpyMagic.size()) == kNpyMagic ? open_npy() : open_raw(raw_frames);
      frame_.resize(port_.tensor.byte_size);
      load_frame();
    });
  }

  std::optional<std::uint64_t> frames() const { return frames_; }

  std::span<const std::byte> next() {
    if (!std::exchange(is_fresh_, false) && frames_) naming_the_file([&] { load_frame(); });
    return frame_;
  }

 private:
  void naming_the_file(const std::function<void()>& work) const {
    try {
      work();
    } catch (const Error& error) {
      if (std::string_view(error.what()).starts_with(name_ + ':')) throw;
      fail(error.code(), "{}: {}", name_, error.what());
    }
  }

  std::string described_port() const {
    return fmt::format("{} ({} {})", quote(port_.name), to_string(port_.view.type),
                       format_shape(port_.view.shape));
  }

  void read_exactly(std::span<std::byte> bytes) {
    if (source_.read(bytes) < bytes.size()) {
      fail(ErrorCode::BadInput, "ends too soon; save or copy it again");
    }
  }

  void open_raw(std::optional<std::uint64_t> frames) {
    frames_ = frames;
    const auto total = [&](std::uint64_t each) {
      return checked_multiply(each, frames.value_or(1)).value_or(UINT64_MAX);
    };
    const Tensor& tensor = port_.tensor;
    source_.spool(total(tensor.byte_size));
    const std::uint64_t size = source_.left().value_or(0);
    // A tensor's size may be more than its view or its declared shape needs.
    const std::uint64_t declared = TensorView{tensor.type, tensor.shape}.byte_size();
    for (const AddressRange range :
         {AddressRange{0, tensor.byte_size},
          AddressRange{port_.view.offset, port_.view.byte_size()}, AddressRange{0, declared}}) {
      raw_range_ = range;
      if (size == total(range.size) && (size > 0 || tensor.byte_size == 0)) return;
    }
    source_.refuse_git_lfs_pointer();
    if (source_.peek(4) == "PK\3\4") {
      fail(ErrorCode::BadInput,
           "is a zip archive, as .npz and .pt files are; save the one array with numpy.save");
    }
    if (source_.is_pipe() && size > total(tensor.byte_size)) {
      fail(ErrorCode::LimitExceeded, "gives more than the {} that fit; send less",
           count_of(total(tensor.byte_size), "byte"));
    }
    fail(ErrorCode::BadInput, "has {}, and {} takes {}{}; give its raw bytes, or an .npy file",
         count_of(size, "byte"), described_port(),
         port_.is_part() ? port_.view.byte_size() : tensor.byte_size,
         frames ? fmt::format(" for each of {}", count_of(*frames, "frame")) : "");
  }

  void open_npy() {
    const auto next_text = [&](std::size_t count) {
      std::string text(count, '\0');
      read_exactly(std::as_writable_bytes(std::span(text)));
      return text;
    };
    next_text(kNpyMagic.size());
    const NpyHeader& header = npy_.emplace(read_npy_header(next_text));
    const std::vector<std::uint64_t>& shape = port_.view.shape;
    if (header.shape.size() == shape.size() + 1) frames_ = header.shape[0];
    if (header.shape != stream_shape(port_.view, frames_)) {
      fail(ErrorCode::BadInput,
           "has the shape {}, and {} takes its own shape, or one more leading axis for frames; {}",
           format_shape(header.shape), described_port(), typing_advice(port_, header));
    }
    if (frames_ == 0) fail(ErrorCode::BadInput, "has no frames; give one or more");
    if (header.is_opaque && port_.view.type != DataType::Bf16) {
      fail(ErrorCode::BadInput,
           "does not name its type, as when NumPy saves bfloat16, and {} is no bf16; save float32",
           described_port());
    }
    if (header.is_fortran_order) source_.spool(header.data_bytes);
    if (const auto left = source_.left(); left && *left != header.data_bytes) {
      fail(ErrorCode::BadInput, "has {} after its header, and {} {} takes {}; {}",
           count_of(*left, "byte"), to_string(header.type), format_shape(header.shape),
           header.data_bytes,
           *left < header.data_bytes ? "save or copy it again" : "save one array to a file");
    }
    if (header.is_fortran_order) {
      fortran_.emplace(source_, frames_.value_or(1), shape, number_size(header.type));
    } else {
      stored_.resize(port_.view.element_count() * number_size(header.type));
    }
  }

  void load_frame() {
    if (loaded_ == frames_.value_or(1)) fail(ErrorCode::InvalidArgument, "has no more frames");
    if (npy_) {
      load_npy_frame(*npy_);
    } else {
      read_exactly(std::span(frame_).subspan(raw_range_.address, raw_range_.size));
    }
    if (++loaded_ == frames_.value_or(1) && !fortran_ && !source_.peek(1).empty()) {
      fail(ErrorCode::BadInput, "goes on after its array; send one array");
    }
  }

  void load_npy_frame(const NpyHeader& header) {
    const std::span<std::byte> stored = fortran_ ? fortran_->next() : std::span(stored_);
    if (!fortran_) read_exactly(stored);
    const std::size_t size = number_size(header.type);
    for (std::size_t at = 0; header.is_big_endian && at < stored.size(); at += size) {
      std::ranges::reverse(stored.subspan(at, size));
    }
    const std::uint64_t overflows =
        convert_numbers(header.type, stored, number_type(port_.view.type),
                        port_.elements_in(std::span(frame_)), loaded_ * port_.view.element_count());
    if (overflows > 0 && !std::exchange(has_warned_, true)) {
      log_warning("{}: has values too large for {}, which became infinite", name_,
                  to_string(port_.view.type));
    }
  }

  std::string name_;
  TensorPort port_;
  FileOrPipe source_;
  std::optional<std::uint64_t> frames_;
  AddressRange raw_range_;  ///< The bytes of the tensor that a raw frame gives.
  std::optional<NpyHeader> npy_;
  std::optional<FortranFrames> fortran_;
  std::vector<std::byte> stored_;  ///< A frame as the file has it.
  std::vector<std::byte> frame_;
  std::uint64_t loaded_ = 0;
  bool is_fresh_ = true;  ///< The first frame is loaded, and not yet given.
  bool has_warned_ = false;
};

TensorReader::TensorReader(const std::filesystem::path& path, TensorPort port,
                           std::optional<std::uint64_t> raw_frames)
    : state_(std::make_unique<State>(path, std::move(port), raw_frames)) {}
TensorReader::TensorReader(TensorReader&&) noexcept = default;
TensorReader& TensorReader::operator=(TensorReader&&) noexcept = default;
TensorReader::~TensorReader() = default;

std::optional<std::uint64_t> TensorReader::frames() const { return state_->frames(); }
std::span<const std::byte> TensorReader::next() { return state_->next(); }

}  // namespace calrt
