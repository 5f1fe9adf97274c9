#include "tensor/npy.h"
#include "tensor/tensor_file.h"
#include "text/text.h"

namespace calrt {

TensorWriter::TensorWriter(const std::filesystem::path& path, TensorPort port,
                           std::optional<std::uint64_t> frames)
    : port_(std::move(port)), file_(path), is_npy_(to_lower(path.string()).ends_with(".npy")) {
  if (!is_npy_) return;
  const DataType type = port_.view.type == DataType::Bf16 ? DataType::F32 : port_.view.type;
  header_ = format_npy_header(number_type(type), stream_shape(port_.view, frames));
}

void TensorWriter::write(std::span<const std::byte> whole) {
  append(std::as_bytes(std::span(header_)));
  header_.clear();
  if (!is_npy_ && !port_.is_part()) return append(whole);
  const std::span<const std::byte> elements = port_.elements_in(whole);
  if (!is_npy_ || port_.view.type != DataType::Bf16) return append(elements);
  // Bit by bit and not by value, so that a NaN keeps its payload too.
  widened_.resize(2 * elements.size());
  for (std::size_t index = 0; index < elements.size(); index += 2) {
    widened_[2 * index + 2] = elements[index];
    widened_[2 * index + 3] = elements[index + 1];
  }
  append(widened_);
}

void TensorWriter::append(std::span<const std::byte> bytes) {
  file_.write(bytes);
  bytes_written_ += bytes.size();
}

}  // namespace calrt
