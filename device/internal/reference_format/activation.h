#pragma once

#include <cstdint>

namespace calrt {

/// What a feed-forward network's gate goes through.
enum class Activation : std::uint8_t { Silu, GeluTanh };

}  // namespace calrt
