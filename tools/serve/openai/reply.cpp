#include "serve/openai/reply.h"

#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "request/finish_reason.h"
#include "serve/openai/logprobs.h"

namespace calrt::tools {
namespace {

std::string server_sent_event(std::string_view data) { return fmt::format("data: {}\n\n", data); }

template <typename Item>
std::span<const Item> none_or_one(const std::optional<Item>& item) {
  return item ? std::span(&*item, 1) : std::span<const Item>();
}

void append_lists(Json& lists, const Json& more) {
  for (const auto& [name, list] : more.items()) {
    Json& target = lists[name];
    target.insert(target.end(), list.begin(), list.end());
  }
}

/// Writes `count` items into the empty list that the last `opening` in `json` begins. A long
/// reply's log-probabilities would take ten times the memory as one tree.
template <typename Item>
std::string with_list(std::string_view json, std::string_view opening, std::size_t count,
                      Item item) {
  const std::size_t place = json.rfind(opening) + opening.size();
  std::string text(json.substr(0, place));
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) text += ',';
    text += item(index);
  }
  text += json.substr(place);
  return text;
}

}  // namespace

ReplyWriter::ReplyWriter(const ReplyFormat& format, ReplyIdentity identity,
                         std::optional<Tokenizer> tokenizer)
    : format_(format), identity_(std::move(identity)), tokenizer_(std::move(tokenizer)) {
  for (std::size_t index = 0; index < format_.choices(); ++index) choices_.push_back({index});
}

std::string ReplyWriter::whole(std::span<const GenerationResult> results) {
  for (std::size_t index = 0; index < results.size(); ++index) count_usage(results[index], index);
  return with_list(
      document(nullptr, usage_json()), R"("choices":[)", results.size(),
      [&](std::size_t index) { return whole_choice(results[index], choices_[index]); });
}

std::string ReplyWriter::whole_choice(const GenerationResult& result, Choice& choice) const {
  const ChatMessage& message = result.message;
  Part part{message.content, message.reasoning_content, message.tool_calls,
            result.tokens,   result.logprobs,           finish_reason_of(result)};
  if (is_chat() && format_.logprobs) {
    part.logprobs = {};
    return with_list(dump_json(choice_json(part, choice)), R"("content":[)", result.logprobs.size(),
                     [&](std::size_t index) {
                       return dump_json(chat_logprob_json(result.logprobs[index], tokenizer_));
                     });
  }
  const Echo* echo = echo_for(choice);
  if (echo == nullptr) return dump_json(choice_json(part, choice));

  Json logprobs = std::move(echo_json(result.prompt_logprobs, choice)["logprobs"]);
  const std::string text = echo->text + message.content;
  part.content = text;
  Json json = choice_json(part, choice);
  if (format_.logprobs) {
    append_lists(logprobs, json["logprobs"]);
    // Harnesses drop the last entry as the generated token's, so an end token has one too.
    append_lists(logprobs, logprobs_json(none_or_one(result.end_logprobs), choice));
    json["logprobs"] = std::move(logprobs);
  }
  return dump_json(json);
}

std::string ReplyWriter::opening_events() const {
  if (!is_chat()) return {};
  std::string events;
  for (const Choice& choice : choices_) {
    events += server_sent_event(document({{"index", choice.index},
                                          {"delta", {{"role", "assistant"}, {"content", ""}}},
                                          {"logprobs", nullptr},
                                          {"finish_reason", nullptr}},
                                         nullptr));
  }
  return events;
}

std::string ReplyWriter::events_for(const Piece& piece, std::size_t choice) {
  std::string events = echo_event(piece.prompt_logprobs, choices_[choice]);
  const bool reports_token = piece.token && (format_.token_ids || format_.logprobs);
  if (piece.content.empty() && piece.reasoning_content.empty() && piece.tool_calls.empty() &&
      !reports_token)
    return events;
  return events + event_for({piece.content, piece.reasoning_content, piece.tool_calls,
                             none_or_one(piece.token), none_or_one(piece.logprobs)},
                            choices_[choice]);
}

std::string ReplyWriter::closing_events(const GenerationResult& result, std::size_t choice) {
  Part last{.finish_reason = finish_reason_of(result)};
  if (!format_.echoes.empty()) last.logprobs = none_or_one(result.end_logprobs);
  std::string events = echo_event(result.prompt_logprobs, choices_[choice]);
  events += event_for(last, choices_[choice]);
  count_usage(result, choice);
  if (++closed_choices_ < choices_.size()) return events;
  if (format_.include_usage) events += server_sent_event(document(nullptr, usage_json()));
  return events + server_sent_event("[DONE]");
}

std::string ReplyWriter::error_event(const ApiError& error) {
  return server_sent_event(error.to_json());
}

const Echo* ReplyWriter::echo_for(const Choice& choice) const {
  if (format_.echoes.empty()) return nullptr;
  return &format_.echoes[choice.index / format_.choices_per_prompt];
}

void ReplyWriter::count_usage(const GenerationResult& result, std::size_t choice) {
  usage_.completion += result.tokens.size();
  usage_.reasoning += result.stats.reasoning_tokens;
  if (choice % format_.choices_per_prompt > 0) return;
  usage_.prompt += result.stats.prompt_tokens;
  usage_.cached += result.stats.cached_tokens;
}

Json ReplyWriter::usage_json() const {
  Json usage{{"prompt_tokens", usage_.prompt},
             {"completion_tokens", usage_.completion},
             {"total_tokens", usage_.prompt + usage_.completion},
             {"prompt_tokens_details", {{"cached_tokens", usage_.cached}}}};
  if (format_.separate_reasoning)
    usage["completion_tokens_details"] = {{"reasoning_tokens", usage_.reasoning}};
  return usage;
}

Json ReplyWriter::message_json(const Part& part, Choice& choice) const {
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
    if (format_.stream) entry["index"] = choice.call_count++;
    entry["id"] = call.id;
    entry["type"] = "function";
    entry["function"] = {{"name", call.name}, {"arguments", call.arguments}};
  }
  return message;
}

Json ReplyWriter::logprobs_json(std::span<const TokenLogprobs> tokens, Choice& choice) const {
  if (!format_.logprobs || (format_.stream && tokens.empty())) return nullptr;
  if (!is_chat()) return completion_logprobs_json(tokens, tokenizer_, choice.text_offset);
  Json::array_t content;
  for (const TokenLogprobs& token : tokens) content.push_back(chat_logprob_json(token, tokenizer_));
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

Json ReplyWriter::choice_json(const Part& part, Choice& choice) const {
  Json json{{"index", choice.index}};
  if (is_chat()) {
    json[format_.stream ? "delta" : "message"] = message_json(part, choice);
  } else {
    json["text"] = part.content;
  }
  if (format_.token_ids) json["token_ids"] = std::vector(part.tokens.begin(), part.tokens.end());
  json["logprobs"] = nullptr;  // Filled in last, since an object that grows copies its members.
  json["finish_reason"] = part.finish_reason.empty() ? Json() : Json(part.finish_reason);
  json["logprobs"] = logprobs_json(part.logprobs, choice);
  return json;
}

Json ReplyWriter::echo_json(std::span<const TokenLogprobs> scores, Choice& choice) const {
  const Echo& echo = *echo_for(choice);
  Json json = choice_json({.content = echo.text}, choice);
  if (format_.logprobs)
    json["logprobs"] = echo_logprobs_json(echo, scores, tokenizer_, choice.text_offset);
  return json;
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

std::string ReplyWriter::event_for(const Part& part, Choice& choice) const {
  return server_sent_event(document(choice_json(part, choice), nullptr));
}

std::string ReplyWriter::echo_event(std::span<const TokenLogprobs> scores, Choice& choice) const {
  if (format_.echoes.empty() || std::exchange(choice.has_echoed, true)) return {};
  return server_sent_event(document(echo_json(scores, choice), nullptr));
}

}  // namespace calrt::tools
