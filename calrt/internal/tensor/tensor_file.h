#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "calrt/calbin.h"
#include "files/output_file.h"

// Tensors in files, raw or .npy, a frame at a time.
namespace calrt {

/// What a file is of: an input, an output, or one of the results in an output.
struct TensorPort {
  std::string name;
  Tensor tensor;
  TensorView view;  ///< Of a known type, and within the tensor.

  bool is_part() const { return name != tensor.name; }

  /// Its elements among a whole tensor's bytes.
  template <typename Byte>
  std::span<Byte> elements_in(std::span<Byte> whole) const {
    return whole.subspan(view.offset, view.byte_size());
  }
};

/// In the manifest's order. The parts of an output follow it.
std::vector<TensorPort> input_ports(const Calbin& package, const Submodel& submodel);
std::vector<TensorPort> output_ports(const Calbin& package, const Submodel& submodel);

/// A shape with the frames as one more leading axis, if it is a stream's.
std::vector<std::uint64_t> stream_shape(const TensorView& view,
                                        std::optional<std::uint64_t> frames);

/// Reads an .npy file, known by its first bytes, or else raw bytes: the whole tensor's or the
/// view's.
class TensorReader {
 public:
  /// "-" is stdin. Raw bytes cannot say how many frames they hold, so `raw_frames` does. All that
  /// is wrong with the file's form or its first frame is refused here, with the file's name.
  TensorReader(const std::filesystem::path& path, TensorPort port,
               std::optional<std::uint64_t> raw_frames = {});
  TensorReader(TensorReader&&) noexcept;
  TensorReader& operator=(TensorReader&&) noexcept;
  ~TensorReader();

  /// The length of the leading axis, if the file has one more than the view.
  std::optional<std::uint64_t> frames() const;

  /// The next frame as a whole tensor's bytes, with zeros where the file gives none. They last
  /// until the next call. A file that is no stream gives its one frame each time.
  std::span<const std::byte> next();

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// Writes the view as an .npy file if the path ends so, with bf16 as float32. Otherwise it writes
/// raw bytes: the whole tensor's, or a part's. The file appears on commit(), as an OutputFile does.
class TensorWriter {
 public:
  TensorWriter(const std::filesystem::path& path, TensorPort port,
               std::optional<std::uint64_t> frames = {});

  /// Appends a frame, from a whole tensor's bytes.
  void write(std::span<const std::byte> whole);
  void commit() { file_.commit(); }

  std::uint64_t bytes_written() const { return bytes_written_; }

 private:
  void append(std::span<const std::byte> bytes);

  TensorPort port_;
  OutputFile file_;
  bool is_npy_;
  std::string header_;  ///< Until the first frame, so that a pipe gets nothing from a failed run.
  std::vector<std::byte> widened_;
  std::uint64_t bytes_written_ = 0;
};

}  // namespace calrt
