#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/calbin.h"

// What makes a view right, for calrt.json, the package's checks and set_tensor_view().
namespace calrt {

/// Why no tensor could have this view; empty if one could.
std::optional<std::string> view_flaw(const TensorView& view);

/// The tensors that have the view under `key` in the package's settings.
std::vector<const Tensor*> tensors_viewed_by(const Calbin& package, std::string_view key);

/// Why `tensor` cannot have this view, with both sizes; empty if it can.
std::optional<std::string> view_misfit(const TensorView& view, const Tensor& tensor);

}  // namespace calrt
