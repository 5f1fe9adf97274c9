#include "bindings/c/generation.h"

#include <algorithm>
#include <cstddef>

#include "bindings/c/boundary.h"

namespace calrt::tools {
namespace {

std::uint32_t to_c_finish_reason(FinishReason reason) {
  if (reason == FinishReason::Stop) return CALRT_FINISH_STOP;
  return reason == FinishReason::Length ? CALRT_FINISH_LENGTH : CALRT_FINISH_CANCELLED;
}

/// It points into its arguments. `views` is where its calls are kept.
calrt_message to_c_reply(const std::string& content, const std::string& reasoning,
                         const std::vector<ToolCall>& calls, std::vector<calrt_tool_call>& views) {
  views.clear();
  for (const ToolCall& call : calls) {
    views.push_back({call.id.c_str(), call.name.c_str(), call.arguments.c_str()});
  }
  return {.role = "assistant",
          .content = content.c_str(),
          .reasoning_content = reasoning.c_str(),
          .tool_calls = views.data(),
          .tool_call_count = views.size()};
}

calrt_result to_c_result(const GenerationResult& result, std::vector<calrt_tool_call>& calls) {
  const ChatMessage& reply = result.message;
  const GenerationStats& stats = result.stats;
  return {.struct_size = sizeof(calrt_result),
          .tokens = result.tokens.data(),
          .token_count = result.tokens.size(),
          .text = result.text.c_str(),
          .text_size = result.text.size(),
          .finish_reason = to_c_finish_reason(result.finish_reason),
          .prompt_tokens = stats.prompt_tokens,
          .cached_tokens = stats.cached_tokens,
          .retries = stats.retries,
          .time_to_first_token_ns = static_cast<std::uint64_t>(stats.time_to_first_token.count()),
          .decode_time_ns = static_cast<std::uint64_t>(stats.decode_time.count()),
          .message = to_c_reply(reply.content, reply.reasoning_content, reply.tool_calls, calls),
          .content_size = reply.content.size(),
          .reasoning_size = reply.reasoning_content.size(),
          .reasoning_tokens = stats.reasoning_tokens};
}

}  // namespace
}  // namespace calrt::tools

using namespace calrt;
using namespace calrt::tools;

calrt_piece calrt_generation::view_of(const Piece& piece) {
  logprobs_.clear();
  if (piece.logprobs) {
    logprobs_.push_back({piece.logprobs->chosen.token, piece.logprobs->chosen.logprob});
    for (const TokenLogprob& top : piece.logprobs->top) {
      logprobs_.push_back({top.token, top.logprob});
    }
  }
  return {.struct_size = shows_parts_ ? sizeof(calrt_piece) : offsetof(calrt_piece, message),
          .text = piece.text.c_str(),
          .text_size = piece.text.size(),
          .has_token = piece.token.has_value(),
          .token = piece.token.value_or(0),
          .logprobs = logprobs_.data(),
          .logprob_count = logprobs_.size(),
          .message = to_c_reply(piece.content, piece.reasoning_content, piece.tool_calls, calls_),
          .content_size = piece.content.size(),
          .reasoning_size = piece.reasoning_content.size()};
}

const calrt_result* calrt_generation::read(calrt_piece_callback on_piece, void* user,
                                           std::optional<std::chrono::milliseconds> timeout) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  for (bool is_first = true; !result_; is_first = false) {
    if (timeout) {
      const auto left =
          std::chrono::ceil<std::chrono::milliseconds>(start + *timeout - Clock::now());
      // A callback that is slower than the engine always finds a piece ready.
      if (!is_first && timeout->count() > 0 && left.count() <= 0) return nullptr;
      if (!stream_.wait_for_next(std::max(left, {}))) return nullptr;
    }
    if (const std::optional<Piece> piece = stream_.next(); !piece) {
      result_ = stream_.result();
      result_view_ = to_c_result(*result_, calls_);
      if (!shows_parts_) result_view_.struct_size = offsetof(calrt_result, message);
    } else if (on_piece != nullptr && !declined_) {
      const calrt_piece view = view_of(*piece);
      declined_ = on_piece(user, &view) != 0;
      if (declined_) cancel();
    }
  }
  return &result_view_;
}

calrt_error* calrt_generation_wait(calrt_generation* generation, calrt_piece_callback on_piece,
                                   void* user, const calrt_result** result) {
  return guarded(__func__, [&] {
    const calrt_result* unwanted = nullptr;
    const calrt_result*& ended = output(result != nullptr ? result : &unwanted, "result");
    ended = required(generation, "generation").read(on_piece, user, std::nullopt);
  });
}

calrt_error* calrt_generation_poll(calrt_generation* generation, calrt_piece_callback on_piece,
                                   void* user, const calrt_result** result) {
  return guarded(__func__, [&] {
    const calrt_result*& ended = output(result, "result");
    ended = required(generation, "generation").read(on_piece, user, std::chrono::milliseconds(0));
  });
}

calrt_error* calrt_generation_wait_for(calrt_generation* generation, uint32_t timeout_ms,
                                       calrt_piece_callback on_piece, void* user,
                                       const calrt_result** result) {
  return guarded(__func__, [&] {
    const calrt_result*& ended = output(result, "result");
    ended = required(generation, "generation")
                .read(on_piece, user, std::chrono::milliseconds(timeout_ms));
  });
}

void calrt_generation_cancel(calrt_generation* generation) {
  calrt_error_free(guarded(__func__, [&] { required(generation, "generation").cancel(); }));
}

void calrt_generation_free(calrt_generation* generation) { delete generation; }
