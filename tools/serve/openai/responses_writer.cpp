#include "serve/openai/responses_writer.h"

#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace calrt::tools {
namespace {

constexpr std::string_view kInProgress = "in_progress";
constexpr std::string_view kCompleted = "completed";
constexpr std::string_view kIncomplete = "incomplete";

std::string_view response_status(const GenerationResult& result) {
  return result.finish_reason == FinishReason::Stop ? kCompleted : kIncomplete;
}

/// A turn that ends with nothing said has an empty message, or an agent would ask again.
bool has_message_item(const GenerationResult& result) {
  return !result.message.content.empty() ||
         (result.message.tool_calls.empty() && result.finish_reason == FinishReason::Stop);
}

Json call_item_json(const ToolCall& call, bool is_done) {
  return {{"id", "fc_" + call.id},
          {"type", "function_call"},
          {"status", is_done ? kCompleted : kInProgress},
          {"call_id", call.id},
          {"name", call.name},
          {"arguments", is_done ? call.arguments : ""}};
}

Json response_usage_json(const GenerationResult& result) {
  const GenerationStats& stats = result.stats;
  return {
      {"input_tokens", stats.prompt_tokens},
      {"input_tokens_details", {{"cached_tokens", stats.cached_tokens}, {"cache_write_tokens", 0}}},
      {"output_tokens", result.tokens.size()},
      {"output_tokens_details", {{"reasoning_tokens", stats.reasoning_tokens}}},
      {"total_tokens", stats.prompt_tokens + result.tokens.size()}};
}

}  // namespace

ResponsesWriter::ResponsesWriter(std::string settings, ReplyIdentity identity)
    : settings_(std::move(settings)), identity_(std::move(identity)) {}

std::string ResponsesWriter::whole(const GenerationResult& result) const {
  const std::string_view status = response_status(result);
  const ChatMessage& message = result.message;
  const bool has_words = has_message_item(result);
  const bool has_calls = !message.tool_calls.empty();
  Json output = Json::array();
  if (!message.reasoning_content.empty()) {
    output.push_back(item_json(TextKind::Thought, message.reasoning_content,
                               has_words || has_calls ? kCompleted : status));
  }
  if (has_words) output.push_back(item_json(TextKind::Words, message.content, status));
  for (const ToolCall& call : message.tool_calls) output.push_back(call_item_json(call, true));
  return dump_json(finished_json(result, std::move(output)));
}

std::string ResponsesWriter::opening_events() {
  const Json members{{"response", response_json(kInProgress)}};
  std::string events = event("created", members);
  return events += event(kInProgress, members);
}

std::string ResponsesWriter::events_for(const Piece& piece, std::size_t /*choice*/) {
  std::string events = add_text(TextKind::Thought, piece.reasoning_content);
  events += add_text(TextKind::Words, piece.content);
  for (const ToolCall& call : piece.tool_calls) events += call_events(call);
  return events;
}

std::string ResponsesWriter::closing_events(const GenerationResult& result,
                                            std::size_t /*choice*/) {
  const bool is_silent = has_message_item(result) && result.message.content.empty();
  std::string events = is_silent ? open_item(TextKind::Words) : "";
  events += close_item(response_status(result));
  Json output = Json::array();
  for (const std::string& item : closed_items_) output.push_back(Json::parse(item));
  return events +=
         event(response_status(result), {{"response", finished_json(result, std::move(output))}});
}

std::string ResponsesWriter::error_event(const ApiError& error) {
  Json response = response_json("failed");
  response["error"] = {{"code", "server_error"}, {"message", error.what()}};
  return event("failed", {{"response", std::move(response)}});
}

Json ResponsesWriter::response_json(std::string_view status) const {
  Json response{{"id", "resp_" + identity_.unique},
                {"object", "response"},
                {"created_at", identity_.created},
                {"model", identity_.model},
                {"status", status},
                {"error", nullptr},
                {"incomplete_details", nullptr},
                {"output", Json::array()},
                {"usage", nullptr},
                {"store", false}};
  const JsonDocument settings = JsonDocument::parse(settings_, "settings");
  response.update(settings.root().value());
  return response;
}

Json ResponsesWriter::finished_json(const GenerationResult& result, Json output) const {
  const std::string_view status = response_status(result);
  Json response = response_json(status);
  response["output"] = std::move(output);
  if (status == kIncomplete) response["incomplete_details"] = {{"reason", "max_output_tokens"}};
  response["usage"] = response_usage_json(result);
  return response;
}

std::string ResponsesWriter::id_of(TextKind kind) const {
  if (kind == TextKind::Thought) return "rs_" + identity_.unique;
  return "msg_" + identity_.unique + (closed_messages_ > 0 ? std::to_string(closed_messages_) : "");
}

Json ResponsesWriter::part_json(TextKind kind, std::string_view text) {
  if (kind == TextKind::Thought) return {{"type", "reasoning_text"}, {"text", text}};
  return {{"type", "output_text"},
          {"text", text},
          {"annotations", Json::array()},
          {"logprobs", Json::array()}};
}

Json ResponsesWriter::item_json(TextKind kind, std::optional<std::string_view> text,
                                std::string_view status) const {
  const bool is_thought = kind == TextKind::Thought;
  Json item{
      {"id", id_of(kind)}, {"type", is_thought ? "reasoning" : "message"}, {"status", status}};
  if (is_thought) {
    item["summary"] = Json::array();
  } else {
    item["role"] = "assistant";
  }
  item["content"] = text ? Json::array({part_json(kind, *text)}) : Json::array();
  return item;
}

std::string ResponsesWriter::event(std::string_view type, const Json& members) {
  const std::string name = fmt::format("response.{}", type);
  Json data{{"type", name}, {"sequence_number", event_count_++}};
  data.update(members);
  return fmt::format("event: {}\ndata: {}\n\n", name, dump_json(data));
}

std::string ResponsesWriter::item_event(std::string_view type, Json item) {
  return event(type, {{"output_index", closed_items_.size()}, {"item", std::move(item)}});
}

std::string ResponsesWriter::item_done_event(Json item) {
  std::string text = dump_json(item);
  std::string events = item_event("output_item.done", std::move(item));
  closed_items_.push_back(std::move(text));
  return events;
}

std::string ResponsesWriter::part_event(std::string_view type, Json members) {
  members["item_id"] = id_of(open_.value());
  members["output_index"] = closed_items_.size();
  members["content_index"] = 0;
  return event(type, members);
}

std::string ResponsesWriter::text_event(std::string_view step, std::string_view key,
                                        std::string_view text) {
  Json members;
  members[key] = text;
  if (open_ == TextKind::Words) members["logprobs"] = Json::array();
  const std::string_view part = open_ == TextKind::Words ? "output_text" : "reasoning_text";
  return part_event(fmt::format("{}.{}", part, step), std::move(members));
}

std::string ResponsesWriter::open_item(TextKind kind) {
  if (open_ == kind) return {};
  std::string events = close_item(kCompleted);
  open_ = kind;
  events += item_event("output_item.added", item_json(kind, {}, kInProgress));
  return events += part_event("content_part.added", {{"part", part_json(kind, "")}});
}

std::string ResponsesWriter::add_text(TextKind kind, std::string_view text) {
  if (text.empty()) return {};
  std::string events = open_item(kind);
  open_text_ += text;
  return events += text_event("delta", "delta", text);
}

std::string ResponsesWriter::close_item(std::string_view status) {
  if (!open_) return {};
  const TextKind kind = *open_;
  const std::string text = std::exchange(open_text_, {});
  std::string events = text_event("done", "text", text);
  events += part_event("content_part.done", {{"part", part_json(kind, text)}});
  events += item_done_event(item_json(kind, text, status));
  open_.reset();
  if (kind == TextKind::Words) ++closed_messages_;
  return events;
}

std::string ResponsesWriter::call_events(const ToolCall& call) {
  const Json item = call_item_json(call, true);
  std::string events = close_item(kCompleted);
  events += item_event("output_item.added", call_item_json(call, false));
  events += event(
      "function_call_arguments.delta",
      {{"item_id", item["id"]}, {"output_index", closed_items_.size()}, {"delta", call.arguments}});
  events += event("function_call_arguments.done", {{"item_id", item["id"]},
                                                   {"output_index", closed_items_.size()},
                                                   {"name", call.name},
                                                   {"arguments", call.arguments}});
  return events += item_done_event(item);
}

}  // namespace calrt::tools
