#pragma once

#include <optional>
#include <string>

#include "calrt/llm/constraint.h"
#include "calrt/llm/generation.h"

namespace calrt {

struct ToolChoice {
  bool required = false;  ///< Whether the answer must be calls.
  std::string name;       ///< If given, the answer is one call of this tool.
};

/// Holds the calls in a reply to the model's own format and to their tools' `parameters`, strictly
/// where a tool says `"strict": true`. A reply without calls is `answer`, if there is one. The
/// result is empty if neither a tool nor an argument asks for a constraint.
///
/// `reply` is that of a request from ModelText::request_for_chat(). Throws InvalidArgument for a
/// choice that no tool meets, and as Constraint::check() does, which may find more.
std::optional<Constraint> constraint_for_tools(const ReplyOptions& reply,
                                               const ToolChoice& choice = {},
                                               std::optional<Constraint> answer = {});

}  // namespace calrt
