#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "calrt/llm/chat_template.h"
#include "text/reply/offered_tools.h"
#include "text/reply/reply_syntax.h"

// A call's body is what stands between its tags, without the white space at either end.
namespace calrt {

/// How a body of this style begins. JSON begins with either bracket, and has nothing here.
std::string_view body_start_of(ArgumentStyle style);

/// Finds the end of a body as it grows, in linear time.
class CallBodyScanner {
 public:
  enum class Verdict : std::uint8_t { Open, Whole, Broken };

  explicit CallBodyScanner(ArgumentStyle style) : style_(style) {}

  /// Takes the body so far, once for each of its bytes.
  Verdict scan(std::string_view body);

  ArgumentStyle style() const { return style_; }

 private:
  Verdict scan_tagged(std::string_view body);

  ArgumentStyle style_;
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool is_escaped_ = false;
  bool has_parameters_ = false;
};

/// The calls in a whole body, without ids; none if it is malformed. A body that `lacks_tags` might
/// be a plain answer in JSON, so it must name a tool on offer and give arguments.
std::vector<ToolCall> parse_call_body(std::string_view body, ArgumentStyle style, bool lacks_tags,
                                      const OfferedTools& tools);

}  // namespace calrt
