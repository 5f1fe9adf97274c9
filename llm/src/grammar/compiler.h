#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/constraint.h"
#include "grammar/byte_grammar.h"
#include "grammar/work_meter.h"

namespace calrt {

/// For each call of Constraint::matches(). In a reply, the time is for each token, and the bytes
/// for each text that is tried.
inline constexpr WorkLimits kMatchingLimits{"following the constraint", std::chrono::seconds(1),
                                            std::size_t{256} << 20};

struct CompiledConstraint {
  std::shared_ptr<const ByteGrammar> grammar;
  std::vector<std::string> warnings;
  std::vector<std::string> literals;  ///< With the triggers.
};

/// From the process's cache, or else compiled within the limits, while other threads go on. It
/// may wait for a CompileTurn. A compilation logs its warnings. Throws as Constraint::check() does.
std::shared_ptr<const CompiledConstraint> compile(const Constraint& constraint);

bool matches_whole(const std::shared_ptr<const ByteGrammar>& grammar, std::string_view text);

}  // namespace calrt
