#pragma once

#include <string>
#include <variant>

#include "calls/calls.h"

namespace calrt {

template <typename... Calls>
std::variant<const Calls*...> pointer_to_one_of(const std::tuple<Calls...>&);
using AnyCall = decltype(pointer_to_one_of(EveryCall()));

/// A call as a recording spells it. Two calls are the same if their texts are, so any change to one
/// needs a new kRecordingVersion. Paths, fingerprints, line numbers and timeouts are left out.
std::string call_text(AnyCall call, std::span<const std::byte> written = {});

}  // namespace calrt
