#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/data_type.h"

namespace calrt {

struct Calbin;
struct Submodel;
struct Tensor;

inline constexpr std::size_t kMaxViewRank = 16;

/// What a tensor really holds, whatever its manifest declares: elements in row-major order, from
/// `offset` bytes on. Only the host goes by it. A device is told the manifest's declaration.
struct TensorView {
  DataType type = DataType::Unknown;
  std::vector<std::uint64_t> shape;
  std::uint64_t offset = 0;

  /// Both are the largest std::uint64_t where the true number is larger.
  std::uint64_t element_count() const;
  std::uint64_t byte_size() const;

  bool operator==(const TensorView&) const = default;
};

/// Views by what they are of. A key is TENSOR, for every tensor of that name; SUBMODEL/TENSOR, for
/// one of them; or OUTPUT.LABEL, for one of several results that an output holds.
using TensorViews = std::map<std::string, TensorView, std::less<>>;

/// Reads "32x32x16xbf16", or "8xf32@1024" with a byte offset. InvalidArgument for anything else.
TensorView parse_tensor_view(std::string_view text);

/// What parse_tensor_view() reads.
std::string format_tensor_view(const TensorView& view);

/// A tensor's true view: the one in the package's settings, or else the manifest's declaration.
TensorView view_of(const Calbin& package, const Submodel& submodel, const Tensor& tensor);

/// The OUTPUT.LABEL views of an output.
TensorViews parts_of(const Calbin& package, const Submodel& submodel, const Tensor& output);

/// Gives the package a view, in place of any that calrt.json has. InvalidArgument if `key` names no
/// tensor, or if the view does not fit.
void set_tensor_view(Calbin& package, const std::string& key, const TensorView& view);

}  // namespace calrt
