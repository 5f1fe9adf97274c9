#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "json/json.h"
#include "serve/openai/api_error.h"
#include "serve/openai/request.h"

namespace calrt::tools {

struct ReplyIdentity {
  std::string unique;  ///< Letters and digits, from which the id of the reply comes.
  std::string model;
  std::int64_t created = 0;  ///< Unix time.
};

/// Renders one generation, either by whole() or as the server-sent events of the other calls.
class ReplyWriter {
 public:
  ReplyWriter(const ReplyFormat& format, ReplyIdentity identity,
              std::optional<Tokenizer> tokenizer);

  /// The JSON body.
  std::string whole(const GenerationResult& result);

  /// Each of these gives any number of events.
  std::string opening_events() const;
  std::string events_for(const Piece& piece);
  std::string closing_events(const GenerationResult& result);

  /// Ends a stream in place of closing_events().
  static std::string error_event(const ApiError& error);

 private:
  /// What a choice says: of a piece, or of the whole result.
  struct Part {
    std::string_view content;
    std::string_view reasoning;
    std::span<const ToolCall> calls;
    std::span<const Token> tokens;
    std::span<const TokenLogprobs> logprobs;
    std::string_view finish_reason;
  };

  bool is_chat() const { return format_.endpoint == Endpoint::Chat; }
  Json usage_json(const GenerationResult& result) const;
  Json message_json(const Part& part);
  Json logprobs_json(std::span<const TokenLogprobs> tokens);
  Json choice_json(const Part& part);
  /// Either may be null.
  std::string document(Json choice, Json usage) const;
  std::string event_for(const Part& part);

  ReplyFormat format_;
  ReplyIdentity identity_;
  std::optional<Tokenizer> tokenizer_;
  std::size_t call_count_ = 0;
  std::size_t text_offset_ = 0;
};

}  // namespace calrt::tools
