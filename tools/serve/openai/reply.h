#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "json/json.h"
#include "serve/openai/api_error.h"
#include "serve/openai/request.h"

namespace calrt::tools {

struct ReplyIdentity {
  std::string unique;  ///< Letters and digits, from which the id of the reply comes.
  std::string model;
  std::int64_t created = 0;  ///< Unix time.
};

/// Renders a request's choices, either by whole() or as the server-sent events of the other calls.
class ReplyWriter {
 public:
  ReplyWriter(const ReplyFormat& format, ReplyIdentity identity,
              std::optional<Tokenizer> tokenizer);

  /// The JSON body.
  std::string whole(std::span<const GenerationResult> results);
  std::string whole(const GenerationResult& result) { return whole({&result, 1}); }

  /// Each of these gives any number of events.
  std::string opening_events() const;
  std::string events_for(const Piece& piece, std::size_t choice = 0);
  /// The last choice to close ends the stream.
  std::string closing_events(const GenerationResult& result, std::size_t choice = 0);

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

  struct Choice {
    std::size_t index = 0;
    bool has_echoed = false;
    std::size_t call_count = 0;
    std::size_t text_offset = 0;
  };

  struct Usage {
    std::size_t prompt = 0;
    std::size_t cached = 0;
    std::size_t completion = 0;
    std::size_t reasoning = 0;
  };

  bool is_chat() const { return format_.endpoint == Endpoint::Chat; }
  const Echo* echo_for(const Choice& choice) const;
  void count_usage(const GenerationResult& result, std::size_t choice);
  Json usage_json() const;
  Json message_json(const Part& part, Choice& choice) const;
  Json logprobs_json(std::span<const TokenLogprobs> tokens, Choice& choice) const;
  Json choice_json(const Part& part, Choice& choice) const;
  Json echo_json(std::span<const TokenLogprobs> scores, Choice& choice) const;
  std::string whole_choice(const GenerationResult& result, Choice& choice) const;
  /// Either may be null.
  std::string document(Json choice, Json usage) const;
  std::string event_for(const Part& part, Choice& choice) const;
  /// Nothing, unless the choice has yet to repeat its prompt.
  std::string echo_event(std::span<const TokenLogprobs> scores, Choice& choice) const;

  ReplyFormat format_;
  ReplyIdentity identity_;
  std::optional<Tokenizer> tokenizer_;
  std::vector<Choice> choices_;
  std::size_t closed_choices_ = 0;
  Usage usage_;
};

}  // namespace calrt::tools
