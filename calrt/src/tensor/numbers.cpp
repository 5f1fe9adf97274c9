#include "tensor/numbers.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <optional>
#include <utility>

#include "calrt/calbin.h"
#include "support/copy_bytes.h"
#include "support/fail.h"
#include "tensor/elements.h"

namespace calrt {
namespace {

/// By NumberType.
constexpr std::array kTensorTypes{DataType::Bf16, DataType::F16, DataType::F32, DataType::Unknown,
                                  DataType::I8,   DataType::U8,  DataType::I16, DataType::U16,
                                  DataType::I32,  DataType::U32, DataType::I64, DataType::U64};

template <typename Float, typename From>
Float nearest_float(From value) {
  if constexpr (std::floating_point<Float>) {
    return static_cast<Float>(static_cast<double>(value));
  } else if constexpr (std::same_as<Float, ShortFloat<7>> && std::same_as<From, float>) {
    return {Bf16::from_float(value).bits};
  } else {
    return Float::nearest(static_cast<double>(value));
  }
}

template <std::integral Integer>
std::optional<Integer> whole_number(double value) {
  // The largest integer may be no double, but the number after it is.
  constexpr Integer kHalfOfEnd = std::numeric_limits<Integer>::max() / 2 + 1;
  const bool fits = value >= static_cast<double>(std::numeric_limits<Integer>::min()) &&
                    value < 2 * static_cast<double>(kHalfOfEnd) && value == std::trunc(value);
  return fits ? std::optional(static_cast<Integer>(value)) : std::nullopt;
}

template <typename To, typename From>
std::optional<To> converted(From value) {
  if constexpr (std::integral<To> && std::integral<From>) {
    return std::in_range<To>(value) ? std::optional(static_cast<To>(value)) : std::nullopt;
  } else if constexpr (std::integral<To>) {
    return whole_number<To>(static_cast<double>(value));
  } else if constexpr (std::integral<From>) {
    const To rounded = nearest_float<To>(value);
    const bool is_exact = whole_number<From>(static_cast<double>(rounded)) == value;
    return is_exact ? std::optional(rounded) : std::nullopt;
  } else {
    return nearest_float<To>(value);
  }
}

constexpr std::size_t kRoundingBlock = 32;

/// From f32 to bf16, the usual conversion, in a loop that compilers vectorise. Counts overflows.
std::uint32_t round_block(const std::byte* from, std::byte* to) {
  std::array<std::uint32_t, kRoundingBlock> words{};
  std::array<std::uint16_t, kRoundingBlock> halves{};
  std::memcpy(words.data(), from, sizeof words);
  std::uint32_t overflows = 0;
  for (std::size_t index = 0; index < kRoundingBlock; ++index) {
    halves[index] = Bf16::from_float(std::bit_cast<float>(words[index])).bits;
    // The finite magnitudes from halfway past bf16's largest.
    overflows += (words[index] & 0x7FFFFFFFU) - 0x7F7F8000U < 0x8000U ? 1 : 0;
  }
  std::memcpy(to, halves.data(), sizeof halves);
  return overflows;
}

[[noreturn]] void refuse_number(NumberType from_type, std::span<const std::byte> number,
                                std::uint64_t index, NumberType to_type) {
  const std::string value = with_element_type(from_type, [&]<typename From>(From) {
    if constexpr (std::integral<From>) {
      return std::to_string(element_at<From>(number, 0));
    } else {
      return fmt::format("{}", static_cast<double>(element_at<From>(number, 0)));
    }
  });
  fail(ErrorCode::BadInput, "element {} is {}, which {} cannot hold; {}", index, value,
       to_string(to_type),
       to_type <= NumberType::F64
           ? "give floats to have them rounded, or raw bytes if these are bit patterns"
           : "round and clip the values first");
}

}  // namespace

NumberType number_type(DataType type) {
  if (type == DataType::Unknown) return NumberType::U8;
  if (type == DataType::TokenId) return NumberType::U32;
  return static_cast<NumberType>(std::ranges::find(kTensorTypes, type) - kTensorTypes.begin());
}

std::size_t number_size(NumberType type) {
  return with_element_type(type, [](auto element) { return sizeof element; });
}

std::string_view to_string(NumberType type) {
  return type == NumberType::F64 ? "f64" : to_string(kTensorTypes[static_cast<std::size_t>(type)]);
}

std::uint64_t convert_numbers(NumberType from_type, std::span<const std::byte> from,
                              NumberType to_type, std::span<std::byte> to,
                              std::uint64_t first_index) {
  const std::size_t count = to.size() / number_size(to_type);
  if (from.size() != count * number_size(from_type)) {
    fail(ErrorCode::InvalidArgument, "{} bytes of {} are not {} numbers", from.size(),
         to_string(from_type), count);
  }
  if (from_type == to_type) {
    copy_bytes(from, to.data());
    return 0;
  }
  std::uint64_t overflows = 0;
  std::size_t done = 0;
  if (from_type == NumberType::F32 && to_type == NumberType::Bf16) {
    for (; done + kRoundingBlock <= count; done += kRoundingBlock) {
      overflows += round_block(&from[done * sizeof(float)], &to[done * sizeof(Bf16)]);
    }
  }
  with_element_type(from_type, [&]<typename From>(From) {
    with_element_type(to_type, [&]<typename To>(To) {
      for (std::size_t index = done; index < count; ++index) {
        const auto value = element_at<From>(from, index);
        const std::optional<To> result = converted<To>(value);
        if (!result) {
          refuse_number(from_type, from.subspan(index * sizeof value), first_index + index,
                        to_type);
        }
        if constexpr (!std::integral<To> && sizeof(To) <= sizeof(From)) {
          if (std::isinf(static_cast<double>(*result)) && !std::isinf(static_cast<double>(value))) {
            ++overflows;
          }
        }
        std::memcpy(to.data() + index * sizeof(To), &*result, sizeof(To));
      }
    });
  });
  return overflows;
}

bool is_all_nan(const TensorView& view, std::span<const std::byte> elements) {
  const NumberType type = is_plain_words(view) ? NumberType::F32 : number_type(view.type);
  return !elements.empty() && with_element_type(type, [&]<typename Element>(Element) {
    for (std::size_t index = 0; index < elements.size() / sizeof(Element); ++index) {
      if (!std::isnan(static_cast<double>(element_at<Element>(elements, index)))) return false;
    }
    return true;
  });
}

TensorView usable_view(const Calbin& package, const Submodel& submodel, const Tensor& tensor) {
  TensorView view = view_of(package, submodel, tensor);
  if (view.type == DataType::Unknown) return {DataType::U8, {tensor.byte_size}};
  return view;
}

}  // namespace calrt
