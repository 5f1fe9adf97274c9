#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "calrt/tensor_view.h"

// Numbers as a host's arrays hold them, and their conversion to a tensor's type.
namespace calrt {

/// A tensor's types, and f64, which no tensor has.
enum class NumberType : std::uint8_t { Bf16, F16, F32, F64, I8, U8, I16, U16, I32, U32, I64, U64 };

/// An unknown type counts as bytes.
NumberType number_type(DataType type);
std::size_t number_size(NumberType type);
std::string_view to_string(NumberType type);

/// Fills `to` with as many numbers of `from`. A float is rounded to nearest, ties to even. An
/// integer, on either side, must keep its value: otherwise BadInput, which counts elements from
/// `first_index`. Returns how many finite values became infinite.
std::uint64_t convert_numbers(NumberType from_type, std::span<const std::byte> from,
                              NumberType to_type, std::span<std::byte> to,
                              std::uint64_t first_index = 0);

/// Whether there are elements, and each is a NaN. Plain words are tried as f32, which also finds
/// bf16, as two NaNs of those make one.
bool is_all_nan(const TensorView& view, std::span<const std::byte> elements);

/// view_of(), with plain bytes in place of a type that is not known.
TensorView usable_view(const Calbin& package, const Submodel& submodel, const Tensor& tensor);

/// Whether a view is the flat `uint32 [N]` that real manifests give every tensor.
inline bool is_plain_words(const TensorView& view) {
  return view.type == DataType::U32 && view.shape.size() == 1;
}

}  // namespace calrt
