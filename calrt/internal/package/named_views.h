#pragma once

#include <string_view>

#include "calrt/tensor_view.h"

// Views as a user declares them, on a command line or through a binding.
namespace calrt {

/// Adds NAME=32x32x16xbf16 to `views`, in place of any of that name. InvalidArgument for other
/// text.
void read_named_view(std::string_view text, TensorViews& views);

/// set_tensor_view() for each. An error's message starts with the key.
void set_tensor_views(Calbin& package, const TensorViews& views);

}  // namespace calrt
