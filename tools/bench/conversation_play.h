#pragma once

#include <cstdint>
#include <vector>

#include "calrt/device/fake.h"
#include "calrt/llm/model_text.h"

// Scripted conversations with a model of Qwen3's kind, played through an Engine on a modelled
// clock.
namespace calrt::tools {

inline constexpr double kModelledDecodeMs = 20;
inline constexpr double kModelledPrefillMs = 25;

struct ScriptedTurn {
  GenerationRequest request;
  /// What it gets with nothing cached. The script fixes the tokens, and the log-probabilities
  /// depend on every token before them.
  GenerationResult uncached;
  /// The prompt's tokens after the model's last turn; 0 in a conversation's first turn.
  std::size_t new_tokens = 0;
};

/// The users take turns, and share a system prompt of 2,000 tokens.
struct ConversationScript {
  std::vector<FakeReply> replies;
  std::vector<ScriptedTurn> turns;
};

/// With `uses_tools`, each question is followed by two calls and their results before its answer.
ConversationScript write_conversations(const ModelText& model, const Calbin& package,
                                       std::uint32_t users, bool uses_tools);

/// What each follow-up waited for, from its submission to its first token.
struct FollowUpWait {
  double new_tokens = 0;
  double tokens = 0;
  double milliseconds = 0;
};

struct PlayOptions {
  bool warm_ahead = true;
  bool pauses = true;  ///< Until the device is idle, before each turn.
};

/// Internal if an answer differs from the uncached one.
std::vector<FollowUpWait> play_conversations(const ConversationScript& script,
                                             const ModelText& model, const Calbin& package,
                                             const PlayOptions& options);

}  // namespace calrt::tools
