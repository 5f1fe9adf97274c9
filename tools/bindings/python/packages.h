#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "calrt/settings.h"

namespace calrt::python {

/// From the arguments that say of a language model what its manifests do not.
Settings overrides_of(std::optional<std::uint32_t> vocabulary_size,
                      const std::optional<std::string>& logits_type);

}  // namespace calrt::python
