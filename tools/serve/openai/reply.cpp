#include "serve/openai/reply.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "serve/openai/logprobs.h"

namespace calrt::tools {
namespace {

std::string server_sent_event(std::string_view data) { return fmt::format("data: {}\n\n", data); }

std::string_view finish_reason(const GenerationResult& result) {
  const bool awaits_tools =
      !result.message.tool_calls.empty() && result.finish_reason == FinishReason::Stop;
  return awaits_tools ? "tool_calls" : to_string(result.finish_reason);
}

template <typename Item>
std::span<const Item> none_or_one(const std::optional<Item>& item) {
  return item ? std::span(&*item, 1) : std::span<const Item>();
}

}  // namespace

ReplyWriter::ReplyWriter(const ReplyFormat& format, ReplyIdentity identity,
                         std::optional<Tokenizer> tokenizer)
    : format_(format), identity_(std::move(identity)), tokenizer_(std::move(tokenizer)) {}

std::string ReplyWriter::whole(const GenerationResult& result) {
  const ChatMessage& message = result.message;
  Part part{message.content, message.reasoning_content, message.tool_calls,
            result.tokens,   result.logprobs,           finish_reason(result)};
  if (!is_chat() || !format_.logprobs) return document(choice_json(part), usage_json(result));
  // A long chat's log-probabilities would take ten times the memory as one tree, so they are
  // written token by token into the list that is left empty for them.
  part.logprobs = {};
  const std::string rest = document(choice_json(part), usage_json(result));
  constexpr std::string_view kList = R"("content":[)";
  const std::size_t place = rest.rfind(kList) + kList.size();
  std::string body = rest.substr(0, place);
  for (const TokenLogprobs& token : result.logprobs) {
    if (body.size() > place) body += ',';
    body += dump_json(chat_logprob_json(token, tokenizer_));
  }
  body.append(rest, place);
  return body;
}

std::string ReplyWriter::opening_events() const {
  if (!is_chat()) return {};
  return server_sent_event(document({{"index", 0},
                                     {"delta", {{"role", "assistant"}, {"content", ""}}},
                                     {"logprobs", nullptr},
                                     {"finish_reason", nullptr}},
                                    nullptr));
}

std::string ReplyWriter::events_for(const Piece& piece) {
  const bool reports_token = piece.token && (format_.token_ids || format_.logprobs);
  if (piece.content.empty() && piece.reasoning_content.empty() && piece.tool_calls.empty() &&
      !reports_token)
    return {};
  return event_for({piece.content, piece.reasoning_content, piece.tool_calls,
                    none_or_one(piece.token), none_or_one(piece.logprobs)});
}

std::string ReplyWriter::closing_events(const GenerationResult& result) {
  std::string events = event_for({.finish_reason = finish_reason(result)});
  if (format_.include_usage) events += server_sent_event(document(nullptr, usage_json(result)));
  return events + server_sent_event("[DONE]");
}

std::string ReplyWriter::error_event(const ApiError& error) {
  return server_sent_event(error.to_json());
}

Json ReplyWriter::usage_json(const GenerationResult& result) const {
  const GenerationStats& stats = result.stats;
  Json usage{{"prompt_tokens", stats.prompt_tokens},
             {"completion_tokens", result.tokens.size()},
             {"total_tokens", stats.prompt_tokens + result.tokens.size()},
             {"prompt_tokens_details", {{"cached_tokens", stats.cached_tokens}}}};
  if (format_.separate_reasoning)
    usage["completion_tokens_details"] = {{"reasoning_tokens", stats.reasoning_tokens}};
  return usage;
}

Json ReplyWriter::message_json(const Part& part) {
  Json message = Json::object();
  if (!format_.stream) {
    const bool only_calls = part.content.empty() && !part.calls.empty();
    message = {{"role", "assistant"},
               {"content", only_calls ? Json() : Json(part.content)},
               {"refusal", nullptr}};
  } else if (!part.content.empty()) {
    message["content"] = part.content;
  }
  if (!part.reasoning.empty()) message["reasoning_content"] = part.reasoning;
  for (const ToolCall& call : part.calls) {
    Json& entry = message["tool_calls"].emplace_back();
    if (format_.stream) entry["index"] = call_count_++;
    entry["id"] = call.id;
    entry["type"] = "function";
    entry["function"] = {{"name", call.name}, {"arguments", call.arguments}};
  }
  return message;
}

Json ReplyWriter::logprobs_json(std::span<const TokenLogprobs> tokens) {
  if (!format_.logprobs || (format_.stream && tokens.empty())) return nullptr;
  if (!is_chat()) return completion_logprobs_json(tokens, tokenizer_, text_offset_);
  Json::array_t content;
  for (const TokenLogprobs& token : tokens) content.push_back(chat_logprob_json(token, tokenizer_));
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

Json ReplyWriter::choice_json(const Part& part) {
  Json choice{{"index", 0}};
  if (is_chat()) {
    choice[format_.stream ? "delta" : "message"] = message_json(part);
  } else {
    choice["text"] = part.content;
  }
  if (format_.token_ids) choice["token_ids"] = std::vector(part.tokens.begin(), part.tokens.end());
  choice["logprobs"] = nullptr;  // Filled in last, since an object that grows copies its members.
  choice["finish_reason"] = part.finish_reason.empty() ? Json() : Json(part.finish_reason);
  choice["logprobs"] = logprobs_json(part.logprobs);
  return choice;
}

std::string ReplyWriter::document(Json choice, Json usage) const {
  const char* chat_object = format_.stream ? "chat.completion.chunk" : "chat.completion";
  Json reply{{"id", (is_chat() ? "chatcmpl-" : "cmpl-") + identity_.unique},
             {"object", is_chat() ? chat_object : "text_completion"},
             {"created", identity_.created},
             {"model", identity_.model},
             {"choices", Json::array()}};
  if (!format_.stream || format_.include_usage) reply["usage"] = std::move(usage);
  if (format_.dropped_messages) reply["dropped_messages"] = *format_.dropped_messages;
  if (!choice.is_null()) reply["choices"].push_back(std::move(choice));
  return dump_json(reply);
}

std::string ReplyWriter::event_for(const Part& part) {
  return server_sent_event(document(choice_json(part), nullptr));
}

}  // namespace calrt::tools
