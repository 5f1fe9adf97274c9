#include "calrt/tensor_buffer.h"

#include "runtime/runtime_state.h"
#include "support/fail.h"

namespace calrt {

TensorBuffer::TensorBuffer(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
TensorBuffer::TensorBuffer(TensorBuffer&&) noexcept = default;
TensorBuffer& TensorBuffer::operator=(TensorBuffer&&) noexcept = default;
TensorBuffer::~TensorBuffer() = default;

const TensorView& TensorBuffer::view() const { return contents_->view; }
DataType TensorBuffer::type() const { return view().type; }
std::span<const std::uint64_t> TensorBuffer::shape() const { return view().shape; }
std::span<std::byte> TensorBuffer::bytes() { return contents_->memory.bytes(); }
std::span<const std::byte> TensorBuffer::bytes() const { return contents_->memory.bytes(); }
std::span<std::byte> TensorBuffer::element_bytes() { return contents_->element_bytes(); }
std::span<const std::byte> TensorBuffer::element_bytes() const {
  return contents_->element_bytes();
}

std::size_t TensorBuffer::count_as(DataType wanted) const {
  const bool matches = wanted == type() || (wanted == DataType::U32 && type() == DataType::TokenId);
  if (!matches || wanted == DataType::Unknown) {
    fail(ErrorCode::InvalidArgument,
         "the tensor's type is {}, not {}; to reinterpret it, use bytes()", to_string(type()),
         to_string(wanted));
  }
  return element_bytes().size() / element_size(wanted);
}

}  // namespace calrt
