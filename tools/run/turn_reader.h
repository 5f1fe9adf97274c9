#pragma once

#include <functional>
#include <optional>
#include <string>

#include "run/line_editor.h"

namespace calrt::tools {

/// Work for the time in which the user reads and types. It returns when it is done, or soon after
/// `is_cancelled` first gives true.
using IdleWork = std::function<void(const std::function<bool()>& is_cancelled)>;

/// The user's side of a chat: an edited line at a terminal, and else a line of stdin.
class TurnReader {
 public:
  TurnReader();

  bool is_interactive() const { return editor_.has_value(); }

  /// Empty at the end of the chat. `idle_work` runs meanwhile on a thread of its own, which has
  /// ended when this returns. An Error from it is a warning then, and costs no line.
  std::optional<std::string> next(const IdleWork& idle_work = {});

 private:
  std::optional<std::string> read();

  std::optional<LineEditor> editor_;
};

}  // namespace calrt::tools
