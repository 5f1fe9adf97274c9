#include "schedule/prefix_reuse.h"

#include <algorithm>

namespace calrt {

PrefixReuse plan_prefix_reuse(std::span<const Token> cached, std::span<const Token> prompt,
                              bool can_rewind) {
  if (prompt.empty()) return {};
  const auto shared = static_cast<std::uint32_t>(
      std::ranges::mismatch(cached, prompt.first(prompt.size() - 1)).in1 - cached.begin());
  if (shared == 0) return {};
  if (shared == cached.size()) return {shared, PrefixReuse::Reason::Extends};
  if (can_rewind) return {shared, PrefixReuse::Reason::Rewinds};
  return {0, PrefixReuse::Reason::CannotRewind};
}

}  // namespace calrt
