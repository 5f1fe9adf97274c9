#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/chat_template.h"

namespace calrt::tools {

/// What a stretch of a model's text turned out to be.
struct ExtractedText {
  std::string content;
  std::vector<ToolCall> calls;  ///< Without ids.
};

/// Takes calls of the form <tool_call>{"name": …, "arguments": {…}}</tool_call> out of a text as
/// it comes, with the white space around them. Anything else stays content, a malformed call too.
/// The result does not depend on where the text is cut, and the time is linear in its length.
class ToolCallExtractor {
 public:
  /// Appends to `out` what is now certain.
  void push(std::string_view text, ExtractedText& out);

  /// Appends the rest. A whole call counts even without its closing tag.
  void finish(ExtractedText& out);

 private:
  void push_outside_call(char byte, ExtractedText& out);
  void push_inside_call(char byte, ExtractedText& out);
  void end_call(std::size_t closing_tag_size, ExtractedText& out);
  void release(ExtractedText& out);

  std::string space_;  ///< White space that may turn out to precede a call.
  std::string held_;   ///< What follows it: the start of the opening tag, or the call so far.
  bool follows_call_ = false;
  bool in_string_ = false;  ///< A closing tag inside a JSON string closes nothing.
  bool is_escaped_ = false;
};

}  // namespace calrt::tools
