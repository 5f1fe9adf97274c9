#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "bindings/python/bindings.h"
#include "tensor/numbers.h"

namespace calrt::python {

/// A NumPy array in row-major order and the host's byte order. Making and dropping one need the
/// GIL; its type, shape and bytes do not.
class Array {
 public:
  /// Any array or list of numbers, copied only if its layout demands it. Errors call it `name`.
  static Array from(nb::handle given, std::string_view name);
  /// With unspecified elements.
  static Array empty(NumberType type, std::span<const std::uint64_t> shape);
  static Array copy_of(NumberType type, std::span<const std::uint64_t> shape,
                       std::span<const std::byte> bytes);
  /// With no copy. `owner` keeps `bytes` alive.
  static nb::object over(NumberType type, std::span<const std::uint64_t> shape,
                         std::span<std::byte> bytes, nb::handle owner);

  nb::object object() const { return nb::borrow(buffer_->obj); }
  NumberType type() const { return type_; }
  std::span<const Py_ssize_t> shape() const {
    return {buffer_->shape, static_cast<std::size_t>(buffer_->ndim)};
  }
  /// Only an array that was made here may be written.
  std::span<std::byte> bytes() const {
    return {static_cast<std::byte*>(buffer_->buf), static_cast<std::size_t>(buffer_->len)};
  }

  /// BadInput unless it has the view's shape.
  void require_shape(const TensorView& view, std::string_view name) const;
  /// Fills `to` with its numbers, by the rules of convert_numbers().
  void convert(NumberType to_type, std::span<std::byte> to, std::string_view name) const;

 private:
  struct Release {
    void operator()(Py_buffer* buffer) const;
  };

  Array(nb::handle array, NumberType type);

  std::unique_ptr<Py_buffer, Release> buffer_;
  NumberType type_;
};

nb::handle dtype_of(NumberType type);

}  // namespace calrt::python
