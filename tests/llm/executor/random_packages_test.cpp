#include <deque>
#include <map>
#include <random>

#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/formula.h"

namespace calrt::test {
namespace {

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : random_(seed) {}
  std::uint32_t between(std::uint32_t low, std::uint32_t high) {
    return low + static_cast<std::uint32_t>(random_() % (high - low + 1));
  }
  bool one_in(std::uint32_t chances) { return between(1, chances) == 1; }

 private:
  std::mt19937 random_;
};

LanguagePackageSpec random_spec(Dice& dice) {
  const auto logits = [&] {
    return LogitsSpec{dice.one_in(2), dice.one_in(2) ? DataType::Bf16 : DataType::F32,
                      dice.one_in(2) ? 0 : dice.between(1, 40)};
  };
  constexpr std::array kTokenTypes = {DataType::I32, DataType::U32, DataType::TokenId,
                                      DataType::I64, DataType::U64};
  LanguagePackageSpec spec{.vocabulary = dice.between(1, 300),
                           .context_length = dice.between(1, 120),
                           .prefill_chunk = dice.between(1, 40),
                           .kv_rows = dice.one_in(8) ? 19 : dice.between(1, 4),
                           .chips = dice.between(1, 3),
                           .graphs = dice.one_in(2)
                                         ? LanguageGraphs::PrefillAndDecode
                                         : static_cast<LanguageGraphs>(dice.between(1, 2)),
                           .prefill_logits = logits(),
                           .decode_logits = logits(),
                           .row_per_token = dice.one_in(2),
                           .token_type = kTokenTypes[dice.between(0, 4)],
                           .shared_slots = dice.one_in(3),
                           .untyped_output = dice.one_in(6),
                           .rewindable = dice.one_in(2)};
  if (spec.untyped_output) {
    spec.prefill_logits.tiled = false;
    spec.decode_logits = spec.prefill_logits;
  }
  return spec;
}

/// Random calls on interleaved sequences, each checked against the formula.
class RandomUser {
 public:
  RandomUser(Dice& dice, const LanguagePackageSpec& spec)
      : dice_(dice),
        spec_(spec),
        model_(spec, {.strided_read = dice.one_in(2)}),
        histories_(spec.kv_rows) {}

  void act() {
    const std::uint32_t sequence = dice_.between(0, spec_.kv_rows - 1);
    const auto room =
        static_cast<std::uint32_t>(spec_.context_length - histories_[sequence].size());
    if (room == 0 || dice_.one_in(8)) {
      shorten(sequence);
    } else if (dice_.one_in(3)) {
      const auto tokens =
          extend(sequence, dice_.between(1, std::min(room, 2 * spec_.prefill_chunk + 1)));
      CHECK(model_.executor.forward(sequence, tokens).argmax() == best_after(sequence));
    } else {
      dice_.one_in(2) ? begin_prefill(sequence, room) : begin_decode(sequence);
    }
    check_steps(dice_.between(0, 4));
  }

  /// Reads all but the latest `kept` steps, which later jobs may overwrite meanwhile.
  void check_steps(std::size_t kept) {
    for (; steps_.size() > kept; steps_.pop_front()) {
      const auto& [step, expected] = steps_.front();
      for (std::size_t result = expected.size(); result-- > 0;) {
        CHECK(step.logits(result).size() == spec_.vocabulary);
        CHECK(step.logits(result).argmax() == expected[result]);
      }
    }
  }

 private:
  std::vector<Token> extend(std::uint32_t sequence, std::uint32_t count) {
    std::vector<Token> tokens(count);
    for (Token& token : tokens) token = dice_.between(0, spec_.vocabulary - 1);
    histories_[sequence] = histories_[sequence] + tokens;
    return tokens;
  }

  Token best_after(std::uint32_t sequence, std::uint32_t dropped = 0) const {
    const auto& history = histories_[sequence];
    return formula_best({history.begin(), history.end() - dropped}, spec_.vocabulary);
  }

  void shorten(std::uint32_t sequence) {
    auto& history = histories_[sequence];
    if (spec_.rewindable && dice_.one_in(2)) {
      history.resize(dice_.between(0, static_cast<std::uint32_t>(history.size())));
      model_.executor.rewind(sequence, static_cast<std::uint32_t>(history.size()));
    } else {
      history.clear();
      model_.executor.reset_sequence(sequence);
    }
  }

  void begin_prefill(std::uint32_t sequence, std::uint32_t room) {
    const ModelPlan& plan = model_.executor.plan();
    const std::uint32_t count = dice_.between(1, std::min(room, plan.prefill_chunk));
    const std::uint32_t results =
        dice_.between(0, plan.prefill.contract.logits.row_per_token ? count : 1);
    Step step = model_.executor.begin_prefill(sequence, extend(sequence, count), results);
    std::vector<Token> expected;
    for (std::uint32_t dropped = results; dropped-- > 0;)
      expected.push_back(best_after(sequence, dropped));
    steps_.emplace_back(std::move(step), expected);
  }

  void begin_decode(std::uint32_t first) {
    std::vector<DecodeToken> batch;
    std::vector<Token> expected;
    for (std::uint32_t offset = 0; offset < spec_.kv_rows; ++offset) {
      const std::uint32_t sequence = (first + offset) % spec_.kv_rows;
      if (offset > 0 && (histories_[sequence].size() == spec_.context_length || dice_.one_in(5)))
        continue;
      batch.push_back({sequence, extend(sequence, 1)[0]});
      expected.push_back(best_after(sequence));
    }
    steps_.emplace_back(model_.executor.begin_decode(batch), expected);
  }

  Dice& dice_;
  LanguagePackageSpec spec_;
  FakeModel model_;
  std::vector<std::vector<Token>> histories_;
  std::deque<std::pair<Step, std::vector<Token>>> steps_;
};

}  // namespace

TEST_CASE("random packages with interleaved sequences match the formula") {
  for (std::uint32_t seed = 1; seed <= 200; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    RandomUser user(dice, random_spec(dice));
    for (int action = 0; action < 50; ++action) user.act();
    user.check_steps(0);
  }
}

}  // namespace calrt::test
