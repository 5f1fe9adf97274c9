#include "bench/conversation_play.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "calrt/device/forwarding.h"
#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kSystemTokens = 2000;
constexpr std::uint32_t kTurnsPerUser = 5;
constexpr std::string_view kLookUpTool =
    R"([{"type": "function", "function": {"name": "look_up", "description": "Finds a part.",
         "parameters": {"type": "object", "properties": {"part": {"type": "string"}}}}}])";

/// A device on which time passes only while the player lets it.
class ModelledClockDevice final : public ForwardingDevice {
 public:
  explicit ModelledClockDevice(const std::vector<FakeReply>& replies)
      : ForwardingDevice(std::make_shared<FakeDevice>(FakeOptions{.script = replies})) {}

  JobId submit(GraphId graph, Slot slot, std::span<const CsrValue> csrs) override {
    const JobId job = inner().submit(graph, slot, csrs);
    // The first register is a row's count of new tokens.
    job_ms_[job % 2] = csrs[0].value > 1 ? kModelledPrefillMs : kModelledDecodeMs;
    return job;
  }
  void wait(JobId job, std::chrono::milliseconds timeout) override {
    std::unique_lock lock(mutex_);
    is_held_ = true;
    may_run_.wait(lock, [this] { return reads_left_ > 0; });
    is_held_ = false;
    inner().wait(job, timeout);
    if (!has_read_) until_first_read_ms_ += job_ms_[job % 2];
  }
  void read(DeviceAddress from, std::span<std::byte> bytes, Stride stride) override {
    const std::lock_guard lock(mutex_);
    has_read_ = true;
    --reads_left_;
    inner().read(from, bytes, stride);
  }

  /// Lets jobs end until this many rows of logits have been read.
  void run_for(std::size_t reads) {
    const std::lock_guard lock(mutex_);
    reads_left_ = reads;
    has_read_ = false;
    until_first_read_ms_ = 0;
    may_run_.notify_all();
  }
  bool is_held() const {
    const std::lock_guard lock(mutex_);
    return is_held_;
  }
  double until_first_read_ms() const {
    const std::lock_guard lock(mutex_);
    return until_first_read_ms_;
  }

 private:
  mutable std::mutex mutex_;
  std::condition_variable may_run_;
  std::size_t reads_left_ = 0;
  bool is_held_ = false;
  bool has_read_ = false;
  double until_first_read_ms_ = 0;
  std::array<double, 2> job_ms_{};
};

std::string system_prompt(const Tokenizer& tokenizer) {
  std::string text = "You answer questions about a warehouse.";
  for (int rule = 1; tokenizer.encode(text).size() < kSystemTokens; ++rule) {
    text += fmt::format(" Rule {}: shelf {} holds part {} and is counted weekly.", rule, rule * 7,
                        rule * 13);
  }
  return text;
}

std::string scripted_reply(std::uint32_t number, bool calls) {
  return fmt::format(
      "<think>\nThe question is about part {0}, so I should check the rules for its shelf "
      "first.\n</think>\n\n{1}<|im_end|>",
      number,
      calls ? fmt::format("<tool_call>\n{{\"name\": \"look_up\", \"arguments\": {{\"part\": "
                          "\"P{}\"}}}}\n</tool_call>",
                          number)
            : fmt::format("Part {} is in stock, and it was counted this week.", number));
}

ChatMessage next_message(const std::vector<ChatMessage>& history, std::uint32_t number) {
  if (history.back().tool_calls.empty()) {
    return {"user",
            fmt::format(
                "Could you tell me whether part {} is in stock, where it is kept, and when it was "
                "last counted? I need to ship some of it by Friday.",
                number)};
  }
  return {
      .role = "tool",
      .content = fmt::format(
          R"({{"part": "P{}", "in_stock": true, "shelf": 14, "counted": "Monday", "note": "fragile"}})",
          number),
      .tool_call_id = history.back().tool_calls[0].id};
}

/// The last end of a turn is the new message's own, and a line break follows the one before it.
std::size_t tokens_after_last_reply(const std::vector<Token>& prompt, Token end_of_turn) {
  const auto last = std::find(prompt.rbegin(), prompt.rend(), end_of_turn);
  return static_cast<std::size_t>(std::find(last + 1, prompt.rend(), end_of_turn) -
                                  prompt.rbegin()) -
         1;
}

}  // namespace

ConversationScript write_conversations(const ModelText& model, const Calbin& package,
                                       std::uint32_t users, bool uses_tools) {
  const Tokenizer& tokenizer = *model.tokenizer;
  const Token end_of_turn = *tokenizer.find("<|im_end|>");
  const ChatOptions options{.tools = std::string(uses_tools ? kLookUpTool : "")};
  std::vector histories(users, std::vector<ChatMessage>{{"system", system_prompt(tokenizer)}});
  ConversationScript script;
  for (std::uint32_t number = 0; number < users * kTurnsPerUser; ++number) {
    const std::uint32_t round = number / users;
    const bool calls = uses_tools && round % 3 < 2;
    std::vector<ChatMessage>& history = histories[number % users];
    history.push_back(next_message(history, number));
    ScriptedTurn turn{model.request_for_chat(history, options)};
    const std::vector<Token>& prompt = turn.request.prompt;
    turn.request.sampling = {.logprobs = 0};
    const std::size_t new_tokens = tokens_after_last_reply(prompt, end_of_turn);
    if (round > 0) turn.new_tokens = new_tokens;
    script.replies.push_back(
        {{prompt.end() - static_cast<std::ptrdiff_t>(new_tokens), prompt.end()},
         tokenizer.encode(scripted_reply(number, calls))});

    Executor executor(package, std::make_shared<FakeDevice>(FakeOptions{.script = script.replies}));
    turn.uncached = Generator(executor, tokenizer).generate(turn.request);
    if (turn.uncached.message.tool_calls.empty() == calls) {
      fail(ErrorCode::Internal, "a scripted reply was not read as it was meant");
    }
    history.push_back(turn.uncached.message);
    script.turns.push_back(std::move(turn));
  }
  return script;
}

std::vector<FollowUpWait> play_conversations(const ConversationScript& script,
                                             const ModelText& model, const Calbin& package,
                                             const PlayOptions& options) {
  const auto device = std::make_shared<ModelledClockDevice>(script.replies);
  Engine engine(package, {device}, model.tokenizer, {.warm_ahead = options.warm_ahead});
  std::vector<FollowUpWait> waits;
  bool are_answers_same = true;
  for (const ScriptedTurn& turn : script.turns) {
    // With no pause, the request comes at the worst moment: just as a job has begun.
    while (engine.status().warming > 0 && !device->is_held()) std::this_thread::yield();
    if (options.pauses) {
      device->run_for(1);
      while (engine.status().warming > 0 || device->is_held()) std::this_thread::yield();
      device->run_for(0);
    }
    const Stream stream = engine.submit(turn.request);
    device->run_for(turn.uncached.stats.sampled_tokens);
    const GenerationResult result = stream.result();
    are_answers_same &=
        result.tokens == turn.uncached.tokens && result.logprobs == turn.uncached.logprobs;
    if (turn.new_tokens == 0) continue;
    waits.push_back({static_cast<double>(turn.new_tokens),
                     static_cast<double>(result.stats.prompt_tokens - result.stats.cached_tokens),
                     device->until_first_read_ms()});
  }
  device->run_for(1);
  if (!are_answers_same) fail(ErrorCode::Internal, "a cached prefix changed an answer");
  return waits;
}

}  // namespace calrt::tools
