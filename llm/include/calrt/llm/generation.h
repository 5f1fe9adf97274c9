#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/llm/chat_template.h"
#include "calrt/llm/constraint.h"
#include "calrt/llm/sampler.h"

// What is asked of a generation and what comes back, from a Generator or an Engine alike.
namespace calrt {

inline constexpr std::size_t kMaxStopStrings = 64;
inline constexpr std::size_t kMaxStopStringBytes = 1024;

/// How a reply is read into a message. ModelText::request_for_chat() sets the first three.
struct ReplyOptions {
  /// How the model writes thoughts and calls. Without one, all of the text is content. It is
  /// opaque: copy it or clear it.
  const ReplySyntax* syntax = nullptr;
  bool starts_in_thought = false;        ///< Whether the prompt has opened one.
  std::string tools;                     ///< As in ChatOptions. Without any, no call is looked for.
  bool parallel_tool_calls = true;       ///< If not, calls after the first are dropped.
  std::string call_id_prefix = "call_";  ///< A call's id is this and its number, from 0.
  /// Moves the thought from `content` to `reasoning_content`, out of the reach of stop strings.
  bool separate_reasoning = false;
  /// After this many tokens of thought, the tokens that close it are put in the model's mouth.
  std::optional<std::uint32_t> thinking_budget;
};

class ChatForecast;

/// Tokens that a model's generation_config.json rules out. This needs logits: a graph that gives
/// only the token that it samples runs without it.
struct TokenSuppression {
  std::vector<Token> suppress_tokens;        ///< Never chosen.
  std::vector<Token> begin_suppress_tokens;  ///< Not chosen as the first token.
  std::uint32_t min_new_tokens = 0;          ///< No end id is chosen before there are this many.

  bool empty() const {
    return suppress_tokens.empty() && begin_suppress_tokens.empty() && min_new_tokens == 0;
  }
};

/// Asks how likely the model finds the prompt's own tokens. This needs logits.
struct PromptScoring {
  /// The index of the first token to score, from 1. Only what is before it may come from a cache.
  std::uint32_t first = 1;
  std::uint32_t alternatives = 0;  ///< As SamplingOptions::logprobs.
};

struct GenerationRequest {
  std::vector<Token> prompt;
  SamplingOptions sampling;
  /// Generation also ends where the prompt and the new tokens fill the context.
  std::optional<std::uint32_t> max_new_tokens;
  std::vector<Token> end_ids;     ///< Any of them ends generation, and is no part of the result.
  std::vector<std::string> stop;  ///< The text ends just before the first of these to appear.
  /// Whether the text goes on from the prompt's, as in a raw completion, and so keeps a first
  /// space.
  bool continues_text = false;
  ReplyOptions reply;
  /// What the answer must be, if it ends with Stop. A thought before it is free, and goes to
  /// `reasoning_content`. It needs a tokenizer.
  std::optional<Constraint> constraint;
  /// From ModelText::request_for_chat(). It tells which conversation the request belongs to, and
  /// how its next prompt will begin, so that this can be prefilled ahead. It is opaque too.
  std::shared_ptr<const ChatForecast> forecast;
  TokenSuppression suppression;
  /// How many messages ChatOptions::truncate_history left out of the prompt; only for the caller.
  std::size_t dropped_messages = 0;
  /// With this and a `max_new_tokens` of 0, the prompt may fill the context.
  std::optional<PromptScoring> scoring;
};

enum class FinishReason : std::uint8_t { Stop, Length, Cancelled };

/// "stop", "length" or "cancelled".
std::string_view to_string(FinishReason reason);

/// A streamed part of a result. The pieces' tokens and texts join to exactly the result's.
struct Piece {
  /// Empty in a first piece that has the prompt's scores, and in a last that only releases text.
  std::optional<Token> token;
  /// Whole UTF-8. It lags behind the tokens inside a character or a possible stop string.
  std::string text;
  std::optional<TokenLogprobs> logprobs;  ///< Of `token`, if the sampling options ask for them.
  /// What the result's `message` gains. It lags behind `text` inside a possible tag or call.
  std::string content;
  std::string reasoning_content;
  std::vector<ToolCall> tool_calls;
  bool in_thought = false;  ///< Whether `token` opens, continues or closes the thought.
  std::vector<TokenLogprobs> prompt_logprobs;  ///< All of the result's, in a piece of their own.
};

struct GenerationStats {
  std::uint32_t prompt_tokens = 0;
  std::uint32_t cached_tokens = 0;   ///< Those of the prompt that were in the KV already.
  std::uint32_t sampled_tokens = 0;  ///< The result's tokens, and an end id if there was one.
  std::uint64_t decode_jobs = 0;     ///< The jobs that gave the tokens after the first.
  std::uint64_t drafted_tokens = 0;  ///< By speculation.
  std::uint64_t accepted_tokens = 0;
  std::uint32_t retries = 0;  ///< After device faults.
  std::chrono::nanoseconds time_to_first_token{};
  std::chrono::nanoseconds decode_time{};  ///< From the first token to the last.
  std::chrono::nanoseconds device_time{};  ///< Of both, the part spent inside the device's calls.
  std::uint32_t reasoning_tokens = 0;      ///< The result's tokens up to the end of its thought.

  /// Each of these is 0 where there is nothing to measure.
  double prefill_tokens_per_second() const;
  double decode_tokens_per_second() const;
  double tokens_per_decode_job() const;
  std::chrono::nanoseconds host_time() const;
};

struct GenerationResult {
  std::vector<Token> tokens;
  std::string text;                     ///< Empty without a tokenizer.
  std::vector<TokenLogprobs> logprobs;  ///< One for each token, if they were asked for.
  FinishReason finish_reason = FinishReason::Length;
  GenerationStats stats;
  /// The reply as a client receives it, and as it goes back into the conversation.
  ChatMessage message{.role = "assistant"};
  /// One for each token of the prompt from PromptScoring::first on; none if it was cancelled
  /// sooner.
  std::vector<TokenLogprobs> prompt_logprobs;
  /// Those of the end id, if one ended it and the sampling options ask for them.
  std::optional<TokenLogprobs> end_logprobs;
};

}  // namespace calrt
