#pragma once

#include "conformance/session.h"

namespace calrt::conformance {

using Tokens = std::vector<Token>;
using Logits = std::vector<float>;

/// A KV row's part in a job.
struct RowTokens {
  std::uint32_t row = 0;
  std::uint32_t past = 0;
  Tokens tokens;
};

struct LanguageJob {
  GraphId graph = 0;
  Slot slot = Slot::Ping;
  std::vector<RowTokens> rows;
  bool is_decode = false;
  JobId id = 0;
};

/// Drives a session's language graphs as the contract says, with none of the Executor's choices.
class LanguageModel {
 public:
  static constexpr GraphId kPrefill = 0;
  /// Enough for every seed in use to start with another token.
  static constexpr std::uint32_t kMinVocabulary = 4;

  /// Skips the check unless the package is a language model that gives logits.
  explicit LanguageModel(Session& session);

  GraphId decode_graph() const { return decode_; }
  const LanguageContract& contract(GraphId graph) const;
  /// The most tokens in one job, and in one row.
  std::uint32_t chunk() const { return chunk_; }
  std::uint32_t context() const { return context_; }
  std::uint32_t kv_rows() const;
  /// Whether the two slots are apart, so that both can have a prefill job in flight.
  bool prefills_can_overlap() const;

  /// Texts with different seeds differ in their first token. Skips the check if it does not fit.
  Tokens text(std::uint32_t length, std::uint32_t seed) const;
  /// A few tokens that one job can take.
  Tokens prompt(std::uint32_t seed) const;

  LanguageJob submit(GraphId graph, Slot slot, std::vector<RowTokens> rows);
  LanguageJob run(GraphId graph, Slot slot, std::vector<RowTokens> rows);
  /// Where the logits start that follow a part's first `count` tokens, or all of them.
  DeviceAddress logits_address(const LanguageJob& job, std::size_t part = 0,
                               std::optional<std::uint32_t> count = {}) const;
  Logits logits(const LanguageJob& job, std::size_t part = 0,
                std::optional<std::uint32_t> count = {});

  /// Appends to a row in prefill jobs of `step` tokens, or whole chunks, and gives the last logits.
  Logits feed(const RowTokens& work, std::optional<std::uint32_t> step = {});
  /// The logits of `tokens` alone in row 0: what every other way to them is compared with.
  Logits alone(const Tokens& tokens);

  void expect_same(const Logits& actual, const Logits& expected, std::string_view what) const;

 private:
  void write_words(const LanguageJob& job, std::uint32_t input, std::uint32_t first,
                   const Tokens& words);

  Session& session_;
  GraphId decode_ = 0;
  std::uint32_t chunk_ = 1;
  std::uint32_t context_ = 1;
};

Tokens slice(const Tokens& tokens, std::size_t begin, std::size_t end);

}  // namespace calrt::conformance
