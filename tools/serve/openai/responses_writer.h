#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "json/json.h"
#include "serve/openai/api_error.h"
#include "serve/openai/reply.h"

namespace calrt::tools {

/// Renders one generation for /v1/responses, either by whole() or as the server-sent events of the
/// other calls. The items are the thought, the words, and then each call. A stream sends a call as
/// soon as it is whole, so there any words after it are a message of their own.
class ResponsesWriter {
 public:
  /// `settings` is that of the ResponsesRequest.
  ResponsesWriter(std::string settings, ReplyIdentity identity);

  std::string whole(const GenerationResult& result) const;
  /// A response has one choice.
  std::string whole(std::span<const GenerationResult> results) const { return whole(results[0]); }

  std::string opening_events();
  std::string events_for(const Piece& piece, std::size_t choice = 0);
  std::string closing_events(const GenerationResult& result, std::size_t choice = 0);
  /// Ends a stream in place of closing_events().
  std::string error_event(const ApiError& error);

 private:
  enum class TextKind : std::uint8_t { Thought, Words };

  Json response_json(std::string_view status) const;
  Json finished_json(const GenerationResult& result, Json output) const;
  std::string id_of(TextKind kind) const;
  static Json part_json(TextKind kind, std::string_view text);
  /// Without `text`, it has no part yet.
  Json item_json(TextKind kind, std::optional<std::string_view> text,
                 std::string_view status) const;

  std::string event(std::string_view type, const Json& members);
  std::string item_event(std::string_view type, Json item);
  std::string item_done_event(Json item);
  /// These concern the open item.
  std::string part_event(std::string_view type, Json members);
  std::string text_event(std::string_view step, std::string_view key, std::string_view text);
  std::string open_item(TextKind kind);
  std::string add_text(TextKind kind, std::string_view text);
  std::string close_item(std::string_view status);
  std::string call_events(const ToolCall& call);

  std::string settings_;
  ReplyIdentity identity_;
  std::size_t event_count_ = 0;
  std::vector<std::string> closed_items_;  ///< As JSON.
  std::size_t closed_messages_ = 0;
  std::optional<TextKind> open_;
  std::string open_text_;
};

}  // namespace calrt::tools
