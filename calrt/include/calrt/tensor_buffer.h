#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "calrt/data_type.h"
#include "calrt/tensor_view.h"

namespace calrt {

/// The DataType of a C++ type.
template <typename T>
inline constexpr DataType kDataTypeOf = DataType::Unknown;
template <>
inline constexpr DataType kDataTypeOf<Bf16> = DataType::Bf16;
template <>
inline constexpr DataType kDataTypeOf<float> = DataType::F32;
template <>
inline constexpr DataType kDataTypeOf<std::int8_t> = DataType::I8;
template <>
inline constexpr DataType kDataTypeOf<std::uint8_t> = DataType::U8;
template <>
inline constexpr DataType kDataTypeOf<std::int16_t> = DataType::I16;
template <>
inline constexpr DataType kDataTypeOf<std::uint16_t> = DataType::U16;
template <>
inline constexpr DataType kDataTypeOf<std::int32_t> = DataType::I32;
template <>
inline constexpr DataType kDataTypeOf<std::uint32_t> = DataType::U32;
template <>
inline constexpr DataType kDataTypeOf<std::int64_t> = DataType::I64;
template <>
inline constexpr DataType kDataTypeOf<std::uint64_t> = DataType::U64;

/// The largest tensor that CALRT holds in host memory. Larger ones are read and written in parts.
inline constexpr std::uint64_t kMaxHostTensorBytes = std::uint64_t{4} << 30;

/// A tensor in host memory, made by a Runtime or a Job. Its memory is aligned to 64 bytes and goes
/// back to the Runtime's pool with the object, which may outlive the Runtime.
class TensorBuffer {
 public:
  TensorBuffer(TensorBuffer&&) noexcept;
  TensorBuffer& operator=(TensorBuffer&&) noexcept;
  ~TensorBuffer();

  /// What it holds: see view_of(). The type and the shape are this view's.
  const TensorView& view() const;
  DataType type() const;
  std::span<const std::uint64_t> shape() const;

  /// As many as the manifest's size, which may be more than the shape needs.
  std::span<std::byte> bytes();
  std::span<const std::byte> bytes() const;

  /// The part of those that the view covers; all of them if the type is not known.
  std::span<std::byte> element_bytes();
  std::span<const std::byte> element_bytes() const;

  /// The elements. InvalidArgument unless T is the tensor's type; a `token` is a std::uint32_t.
  template <typename T>
  std::span<T> as() {
    return {reinterpret_cast<T*>(element_bytes().data()), count_as(kDataTypeOf<T>)};
  }
  template <typename T>
  std::span<const T> as() const {
    return {reinterpret_cast<const T*>(element_bytes().data()), count_as(kDataTypeOf<T>)};
  }

 private:
  friend class RuntimeState;
  struct Contents;
  explicit TensorBuffer(std::unique_ptr<Contents> contents);
  std::size_t count_as(DataType wanted) const;

  std::unique_ptr<Contents> contents_;
};

}  // namespace calrt
