#pragma once

#include <memory>
#include <optional>
#include <string>

namespace calrt::tools {

/// Reads lines from the terminal on stdin, with editing, history and whole pastes. It holds the
/// terminal from its start, so that nothing typed or pasted between two reads is cut short.
class LineEditor {
 public:
  LineEditor();
  LineEditor(const LineEditor&) = delete;
  LineEditor& operator=(const LineEditor&) = delete;
  ~LineEditor();

  /// Prompts for a line, in which a paste may have put line ends. Empty after Ctrl-D, and once an
  /// InterruptGuard has seen Ctrl-C.
  std::optional<std::string> read();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace calrt::tools
