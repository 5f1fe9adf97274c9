#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "calrt/address.h"
#include "reference_format/model.h"

// The image that calrt-pack gives each graph in place of a compute core's code: the ELF magic, the
// line "calrt-reference", and a JSON object with the model's shape and where its weights lie.
namespace calrt {

/// Users keep their packages. Raise this for any change that an older release would misread, and
/// go on reading every earlier format.
inline constexpr std::uint32_t kReferenceImageFormat = 2;
inline constexpr std::size_t kMaxReferenceImageBytes = 8U << 20;
/// Every weight starts at a multiple of this.
inline constexpr std::uint64_t kWeightAlignment = 64;

/// A weight in device memory, row after row.
struct PlacedWeight {
  WeightSpec spec;
  WeightType type = WeightType::F32;
  DeviceAddress at;

  std::uint64_t byte_size() const { return spec.byte_size(type); }
};

struct ReferenceImage {
  ModelShape shape;
  std::vector<PlacedWeight> weights;  ///< One for each of weights_of(shape), in that order.
};

/// In format 1 if that can describe the model, so that earlier releases run it too.
std::string encode_reference_image(const ReferenceImage& image);

/// Whether the bytes start as such an image does, of whatever format.
bool is_reference_image(std::span<const std::byte> bytes);

/// Checks everything but whether the weights' addresses hold weights. BadPackage, or Unsupported
/// for a later format; `source` names the image in the message.
ReferenceImage decode_reference_image(std::span<const std::byte> bytes, const std::string& source);

}  // namespace calrt
