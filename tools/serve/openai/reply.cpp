#include "serve/openai/reply.h"

#include <fmt/core.h>

#include "serve/openai/json_text.h"
#include "serve/openai/logprobs.h"

namespace calrt::tools {
namespace {

std::string server_sent_event(std::string_view data) { return fmt::format("data: {}\n\n", data); }

std::string usage_json(const GenerationResult& result) {
  const GenerationStats& stats = result.stats;
  return fmt::format(R"({{"prompt_tokens":{},"completion_tokens":{},"total_tokens":{},)"
                     R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
                     stats.prompt_tokens, result.tokens.size(),
                     stats.prompt_tokens + result.tokens.size(), stats.cached_tokens);
}

template <typename Item>
std::span<const Item> none_or_one(const std::optional<Item>& item) {
  return item ? std::span(&*item, 1) : std::span<const Item>();
}

bool says_nothing(const ExtractedText& text) { return text.content.empty() && text.calls.empty(); }

}  // namespace

ReplyWriter::ReplyWriter(const ReplyFormat& format, ReplyIdentity identity,
                         std::optional<Tokenizer> tokenizer)
    : format_(format), identity_(std::move(identity)), tokenizer_(std::move(tokenizer)) {
  const char* chat_object = format.stream ? "chat.completion.chunk" : "chat.completion";
  shared_members_ = fmt::format(R"("id":"{}-{}","object":"{}","created":{},"model":{})",
                                is_chat() ? "chatcmpl" : "cmpl", identity_.unique,
                                is_chat() ? chat_object : "text_completion", identity_.created,
                                json_string(identity_.model));
}

std::string ReplyWriter::whole(const GenerationResult& result) {
  const Part part{extract(result.text, true), result.tokens, result.logprobs,
                  finish_reason(result)};
  return document(choice_json(part), usage_json(result));
}

std::string ReplyWriter::opening_events() const {
  if (!is_chat()) return {};
  return server_sent_event(document(R"({"index":0,"delta":{"role":"assistant","content":""},)"
                                    R"("logprobs":null,"finish_reason":null})"));
}

std::string ReplyWriter::events_for(const Piece& piece) {
  const Part part{extract(piece.text, false), none_or_one(piece.token),
                  none_or_one(piece.logprobs)};
  const bool reports_token = piece.token && (format_.token_ids || format_.logprobs);
  if (says_nothing(part.text) && !reports_token) return {};
  return server_sent_event(document(choice_json(part)));
}

std::string ReplyWriter::closing_events(const GenerationResult& result) {
  std::string events;
  if (const Part rest{extract({}, true)}; !says_nothing(rest.text)) {
    events += server_sent_event(document(choice_json(rest)));
  }
  events += server_sent_event(document(choice_json({.finish_reason = finish_reason(result)})));
  if (format_.include_usage) events += server_sent_event(document({}, usage_json(result)));
  return events + server_sent_event("[DONE]");
}

std::string ReplyWriter::error_event(const ApiError& error) {
  return server_sent_event(error.to_json());
}

ExtractedText ReplyWriter::extract(std::string_view text, bool is_last) {
  if (!format_.tool_calls) return {std::string(text)};
  ExtractedText extracted;
  extractor_.push(text, extracted);
  if (is_last) extractor_.finish(extracted);
  if (!format_.parallel_tool_calls && !extracted.calls.empty()) {
    extracted.calls.resize(call_count_ == 0 ? 1 : 0);
  }
  call_count_ += extracted.calls.size();
  return extracted;
}

std::string_view ReplyWriter::finish_reason(const GenerationResult& result) const {
  const bool awaits_tools = call_count_ > 0 && result.finish_reason == FinishReason::Stop;
  return awaits_tools ? "tool_calls" : to_string(result.finish_reason);
}

std::string ReplyWriter::calls_json(std::span<const ToolCall> calls) const {
  std::string items;
  std::size_t index = call_count_ - calls.size();
  for (const ToolCall& call : calls) {
    append_item(items, fmt::format(R"({{{}"id":"call_{}{}","type":"function",)"
                                   R"("function":{{"name":{},"arguments":{}}}}})",
                                   format_.stream ? fmt::format(R"("index":{},)", index) : "",
                                   identity_.unique, index, json_string(call.name),
                                   json_string(call.arguments)));
    ++index;
  }
  return "[" + items + "]";
}

std::string ReplyWriter::text_member(const ExtractedText& text) const {
  if (!is_chat()) return R"("text":)" + json_string(text.content);
  std::string members;
  if (!format_.stream) {
    const bool only_calls = text.content.empty() && !text.calls.empty();
    members = fmt::format(R"("role":"assistant","content":{},"refusal":null)",
                          only_calls ? "null" : json_string(text.content));
  } else if (!text.content.empty()) {
    members = R"("content":)" + json_string(text.content);
  }
  if (!text.calls.empty()) append_item(members, R"("tool_calls":)" + calls_json(text.calls));
  return fmt::format(R"("{}":{{{}}})", format_.stream ? "delta" : "message", members);
}

std::string ReplyWriter::logprobs_json(std::span<const TokenLogprobs> tokens) {
  if (!format_.logprobs || (format_.stream && tokens.empty())) return "null";
  return is_chat() ? chat_logprobs_json(tokens, tokenizer_)
                   : completion_logprobs_json(tokens, tokenizer_, text_offset_);
}

std::string ReplyWriter::choice_json(const Part& part) {
  std::string members = text_member(part.text);
  if (format_.token_ids) {
    std::string ids;
    for (const Token token : part.tokens) append_item(ids, std::to_string(token));
    append_item(members, fmt::format(R"("token_ids":[{}])", ids));
  }
  return fmt::format(R"({{"index":0,{},"logprobs":{},"finish_reason":{}}})", members,
                     logprobs_json(part.logprobs),
                     part.finish_reason.empty() ? "null" : json_string(part.finish_reason));
}

std::string ReplyWriter::document(std::string_view choice, std::string_view usage) const {
  const bool has_usage = !format_.stream || format_.include_usage;
  return fmt::format(R"({{{},"choices":[{}]{}}})", shared_members_, choice,
                     has_usage ? fmt::format(R"(,"usage":{})", usage) : "");
}

}  // namespace calrt::tools
