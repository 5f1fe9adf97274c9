#include <algorithm>
#include <array>

#include "conformance/check.h"
#include "conformance/language_model.h"

namespace calrt::conformance {
namespace {

LanguageModel model_with_kv(Session& session) {
  skip_unless(session.capabilities().keeps_kv, "the device keeps no KV");
  return LanguageModel(session);
}

/// Two sequences, in the first and the last KV row, each short of its last two tokens.
struct TwoRows {
  explicit TwoRows(Session& session) : model(model_with_kv(session)) {
    skip_unless(model.kv_rows() > 1, "the package has one KV row");
    texts = {model.text(5, 1), model.text(7, 2)};
    rows = {0, model.kv_rows() - 1};
    for (std::size_t i = 0; i < 2; ++i) expected[i] = model.alone(texts[i]);
    for (const std::uint32_t row : rows) session.device().reset_row(row);
    for (std::size_t i = 0; i < 2; ++i) {
      model.feed({rows[i], 0, slice(texts[i], 0, texts[i].size() - 2)});
    }
  }

  /// `count` tokens of a sequence, starting `from_end` before its end.
  RowTokens part(std::size_t sequence, std::uint32_t from_end, std::uint32_t count = 1) const {
    const auto past = static_cast<std::uint32_t>(texts[sequence].size()) - from_end;
    return {rows[sequence], past, slice(texts[sequence], past, past + count)};
  }

  LanguageModel model;
  std::array<Tokens, 2> texts;
  std::array<std::uint32_t, 2> rows{};
  std::array<Logits, 2> expected;
};

void check_chunking(Session& session) {
  LanguageModel model = model_with_kv(session);
  skip_unless(model.chunk() > 1, "the package takes one token a job");
  const Tokens tokens = model.text(std::min(model.chunk() + 2, model.context()), 1);
  const Logits expected = model.alone(tokens);
  const std::uint32_t step = (model.chunk() + 1) / 3;
  session.device().reset_row(0);
  model.expect_same(model.feed({.tokens = tokens}, step), expected,
                    fmt::format("{} tokens in jobs of {}, against jobs of {}", tokens.size(), step,
                                model.chunk()));
}

void check_decode(Session& session) {
  LanguageModel model = model_with_kv(session);
  constexpr std::uint32_t kPrompt = 2;
  const Tokens tokens = model.text(kPrompt + 4, 2);
  const Logits expected = model.alone(tokens);
  model.alone(slice(tokens, 0, kPrompt));
  LanguageJob job;
  for (std::uint32_t past = kPrompt; past < tokens.size(); ++past) {
    job = model.run(model.decode_graph(), past % 2 == 0 ? Slot::Ping : Slot::Pong,
                    {{0, past, {tokens[past]}}});
  }
  model.expect_same(model.logits(job), expected, "four decode jobs, against a prefill");
}

void check_kv_rows(Session& session) {
  TwoRows two(session);
  for (const std::uint32_t from_end : {2U, 1U}) {
    for (std::size_t i = 0; i < 2; ++i) {
      const LanguageJob job =
          two.model.run(two.model.decode_graph(), Slot::Ping, {two.part(i, from_end)});
      if (from_end > 1) continue;
      two.model.expect_same(two.model.logits(job), two.expected[i],
                            fmt::format("KV row {}, taking turns with another", two.rows[i]));
    }
  }
}

void check_batch(Session& session) {
  TwoRows two(session);
  const GraphId decode = two.model.decode_graph();
  two.model.run(decode, Slot::Ping, {two.part(0, 2), two.part(1, 2)});
  const LanguageJob job = two.model.run(decode, Slot::Pong, {two.part(0, 1), two.part(1, 1)});
  for (std::size_t i = 0; i < 2; ++i) {
    two.model.expect_same(two.model.logits(job, i), two.expected[i],
                          fmt::format("KV row {} in a job of two rows", two.rows[i]));
  }
}

void check_reset_row(Session& session) {
  TwoRows two(session);
  session.device().reset_row(two.rows[1]);
  two.model.expect_same(two.model.feed(two.part(0, 2, 2)), two.expected[0],
                        "a KV row after another was reset");
  two.model.expect_same(two.model.feed({two.rows[1], 0, two.texts[0]}), two.expected[0],
                        "a KV row that was reset");
}

void check_rewind(Session& session) {
  LanguageModel model = model_with_kv(session);
  skip_unless(model.contract(LanguageModel::kPrefill).rewindable &&
                  model.contract(model.decode_graph()).rewindable,
              "the package's KV cannot be rewound");
  const Tokens tokens = model.text(5, 1);
  session.deploy({.rewindable = true});
  const Logits expected = model.alone(tokens);
  model.alone(slice(tokens, 0, 2));
  model.feed({0, 2, model.text(3, 2)});
  model.expect_same(model.feed({0, 2, slice(tokens, 2, 5)}), expected, "a prefill after a rewind");
  const LanguageJob job = model.run(model.decode_graph(), Slot::Pong, {{0, 4, {tokens[4]}}});
  model.expect_same(model.logits(job), expected, "a decode job after a rewind");
}

void check_attach(Session& session) {
  LanguageModel model(session);
  const Logits expected = model.alone(model.prompt(1));
  model.alone(model.prompt(2));
  session.deploy();
  model.expect_same(model.feed({.tokens = model.prompt(1)}), expected, "the first job after it");
}

void check_reset(Session& session) {
  LanguageModel model(session);
  const Logits expected = model.alone(model.prompt(1));
  session.device().reset_row(0);
  model.submit(LanguageModel::kPrefill, Slot::Ping, {{.tokens = model.prompt(2)}});
  session.device().reset();
  session.deploy();
  model.expect_same(model.feed({.tokens = model.prompt(1)}), expected, "the first job after it");
}

void check_kept_weights(Session& session) {
  skip_unless(session.capabilities().keeps_weights, "the device keeps no weights");
  LanguageModel model(session);
  const Logits expected = model.alone(model.prompt(1));
  expect(!session.deploy(), "attach() found weights for an empty fingerprint");
  expect(!session.deploy({.fingerprint = "conformance 1"}), "attach() found weights of no package");
  model.alone(model.prompt(2));
  session.deploy({.fingerprint = "conformance 1"});
  model.expect_same(model.feed({.tokens = model.prompt(1)}), expected, "the same package again");
  expect(!session.deploy({.fingerprint = "conformance 2"}),
         "attach() found weights although the fingerprint changed");
  expect(!session.deploy(), "attach() found weights for an empty fingerprint");
}

constexpr std::array kKvChecks{
    Check{"chunking", "logits do not depend on how a prompt is cut into jobs", check_chunking,
          true},
    Check{"decode", "decode jobs go on from a prefill, and agree with it", check_decode, true},
    Check{"kv-rows", "sequences in different KV rows stay apart", check_kv_rows},
    Check{"batch", "one decode job serves several KV rows", check_batch},
    Check{"reset-row", "reset_row() empties its KV row and no other", check_reset_row},
    Check{"rewind", "a lower past length forgets the tokens behind it", check_rewind},
    Check{"attach", "attach() empties the KV, and graphs and jobs count afresh", check_attach},
    Check{"reset", "reset() abandons a job in flight, and the device works again", check_reset},
    Check{"kept-weights", "weights are kept for the same fingerprint only, and never KV",
          check_kept_weights},
};

}  // namespace

std::span<const Check> kv_checks() { return kKvChecks; }

}  // namespace calrt::conformance
