#include "calrt/tensor_buffer.h"

#include "runtime/runtime_state.h"
#include "support/checked.h"
#include "support/fail.h"

namespace calrt {

TensorBuffer::TensorBuffer(std::unique_ptr<Contents> contents) : contents_(std::move(contents)) {}
TensorBuffer::TensorBuffer(TensorBuffer&&) noexcept = default;
TensorBuffer& TensorBuffer::operator=(TensorBuffer&&) noexcept = default;
TensorBuffer::~TensorBuffer() = default;

DataType TensorBuffer::type() const { return contents_->type; }
std::span<const std::uint64_t> TensorBuffer::shape() const { return contents_->shape; }
std::span<std::byte> TensorBuffer::bytes() { return contents_->memory.bytes(); }
std::span<const std::byte> TensorBuffer::bytes() const { return contents_->memory.bytes(); }

std::size_t TensorBuffer::count_as(DataType wanted) const {
  const bool matches = wanted == type() || (wanted == DataType::U32 && type() == DataType::TokenId);
  if (!matches || wanted == DataType::Unknown) {
    fail(ErrorCode::InvalidArgument,
         "the tensor's type is {}, not {}; to reinterpret it, use bytes()", to_string(type()),
         to_string(wanted));
  }
  return std::min(checked_product(1, shape()).value_or(0), bytes().size() / element_size(wanted));
}

}  // namespace calrt
