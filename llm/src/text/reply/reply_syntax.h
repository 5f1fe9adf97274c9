#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "calrt/llm/marked_text.h"

namespace calrt {

/// How a call's arguments are written.
enum class ArgumentStyle : std::uint8_t {
  JsonObject,
  /// `<parameter=KEY>\nVALUE\n</parameter>\n` for each. A string is bare, and anything else JSON.
  Tagged,
  /// Like JSON without white space, but keys are bare, and a string stands unescaped between two
  /// kGemmaQuote.
  Gemma,
};

inline constexpr std::string_view kParameterOpen = "<parameter=";
inline constexpr std::string_view kParameterClose = "</parameter>";
inline constexpr std::string_view kGemmaQuote = "<|\"|>";

/// Under a constraint, line ends after a thought beyond this many are the answer's.
inline constexpr std::size_t kLineEndsAfterThought = 2;

struct ThoughtSyntax {
  std::string_view open = "<think>";
  std::string_view close = "</think>";
  /// `close` with the line ends that the model would put around it.
  std::string_view ending = "\n</think>\n\n";
};

/// The family's own spelling of calls, which a grammar can force, is
///
///     open before_name NAME after_name ARGUMENTS
///     (to_next_name NAME after_name ARGUMENTS)* after_arguments close
///
/// The reader takes more than that: other white space, and any order of JSON keys.
struct CallSyntax {
  std::string_view open = "<tool_call>";
  std::string_view before_name = "\n{\"name\": \"";
  std::string_view after_name = "\", \"arguments\": ";
  ArgumentStyle arguments = ArgumentStyle::JsonObject;
  /// Empty if a reply has at most one call.
  std::string_view to_next_name = "}\n</tool_call>\n<tool_call>\n{\"name\": \"";
  std::string_view after_arguments = "}\n";
  /// If empty, a call ends with its JSON, and one that begins the answer needs no `open`.
  std::string_view close = "</tool_call>";
};

/// How a family of models writes its replies. The defaults are Qwen3's.
struct ReplySyntax {
  std::string_view family;  ///< Empty where the format is a guess.
  ThoughtSyntax thought;
  CallSyntax call;
};

/// The syntax that a chat template's source teaches its model. It lives as long as the program.
const ReplySyntax& reply_syntax_of(std::string_view template_source);

/// Whether a format can write this name of a tool or a key as it is.
bool is_bare_name(std::string_view name, ArgumentStyle style);

/// Whether a reply to this prompt begins inside a thought.
bool ends_in_thought(const MarkedText& prompt, const ThoughtSyntax& thought);

}  // namespace calrt
