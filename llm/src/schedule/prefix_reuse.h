#pragma once

#include <cstdint>
#include <span>

#include "calrt/data_type.h"

namespace calrt {

struct PrefixReuse {
  enum class Reason : std::uint8_t {
    NothingShared,
    Extends,       ///< The prompt goes on from all that is cached.
    Rewinds,       ///< It shares a part, and the rest is rewound.
    CannotRewind,  ///< It shares a part, but the KV keeps all or nothing.
  };

  std::uint32_t kept = 0;  ///< The cached tokens that stay.
  Reason reason = Reason::NothingShared;

  bool operator==(const PrefixReuse&) const = default;
};

/// How much of a KV row can serve `prompt`. Its last token is never kept: only running it again
/// gives its logits.
PrefixReuse plan_prefix_reuse(std::span<const Token> cached, std::span<const Token> prompt,
                              bool can_rewind);

}  // namespace calrt
