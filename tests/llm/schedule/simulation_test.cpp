// Schedulers driven with no thread and no clock, through random requests, packages and faults.
#include <deque>
#include <map>
#include <random>

#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/fake_model.h"
#include "harness/formula.h"
#include "llm/schedule/troubled_device.h"
#include "schedule/scheduler.h"
#include "text/utf8.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kSimulatedContext = 48;
constexpr std::uint32_t kNeverReached = 1000;

class Dice {
 public:
  explicit Dice(std::uint32_t seed) : random_(seed) {}
  std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
  bool one_in(std::uint32_t count) { return below(count) == 0; }

 private:
  std::mt19937 random_;
};

LanguagePackageSpec random_shape(Dice& dice) {
  LanguagePackageSpec spec = kVendorShaped;
  if (!dice.one_in(5)) {
    spec = {.prefill_chunk = 2 + dice.below(9),
            .kv_rows = 1 + dice.below(4),
            .graphs = static_cast<LanguageGraphs>(dice.below(3)),
            .prefill_logits = {.tiled = !dice.one_in(3)},
            .decode_logits = {.tiled = dice.one_in(3)},
            .shared_slots = dice.one_in(3),
            .rewindable = !dice.one_in(3)};
  }
  // Among few tokens the formula repeats itself, so some drafts are right.
  spec.vocabulary = dice.one_in(2) ? 2 + dice.below(3) : kRefusedToken + 1;
  spec.context_length = kSimulatedContext;
  return spec;
}

/// What is to go wrong with a request, each at a count of tokens.
struct Mishaps {
  std::uint32_t cancel_at = kNeverReached;
  std::uint32_t callback_throws_at = kNeverReached;
  std::uint32_t sampler_throws_at = kNeverReached;
};

/// Of every five new tokens, the last three are these where there is a constraint.
constexpr std::array<Token, 3> kForcedTokens{0, 1, 0};
constexpr char32_t kFirstLetter = U'一';

/// Each token is one letter.
Tokenizer letter_tokenizer(std::uint32_t size) {
  std::string vocabulary;
  for (Token token = 0; token < size; ++token) {
    vocabulary += token == 0 ? "\"" : ", \"";
    append_utf8(vocabulary, kFirstLetter + token);
    vocabulary += "\": " + std::to_string(token);
  }
  return Tokenizer::parse(
      R"({"decoder": {"type": "Fuse"}, "model": {"type": "BPE", "merges": [], "vocab": {)" +
          vocabulary + "}}}",
      "tokenizer.json");
}

std::vector<Token> expected_tokens(const GenerationRequest& request, std::size_t count,
                                   std::uint32_t vocabulary) {
  if (!request.constraint) return formula_tokens(request.prompt, count, vocabulary);
  std::vector<Token> history = request.prompt;
  for (std::size_t index = 0; index < count; ++index) {
    history.push_back(index % 5 < 2 ? formula_best(history, vocabulary)
                                    : kForcedTokens.at(index % 5 - 2));
  }
  return {history.end() - static_cast<std::ptrdiff_t>(count), history.end()};
}

class SimulatedRequest final : public Task {
 public:
  SimulatedRequest(const GenerationRequest& request, const ModelLimits& limits,
                   const Tokenizer& tokenizer, std::uint32_t retry_limit, const Mishaps& planned)
      : Task(Completion(request, limits,
                        request.constraint ? std::optional(tokenizer) : std::nullopt),
             retry_limit),
        mishaps(planned),
        expected(expected_tokens(request, completion.remaining(), limits.vocabulary)) {}

  bool wants_logits() const override { return mishaps.sampler_throws_at != kNeverReached; }
  void on_logits(const LogitsView& /*logits*/) override {
    if (streamed.size() == mishaps.sampler_throws_at) throw std::bad_alloc();
  }
  bool is_cancelled() noexcept override { return streamed.size() >= mishaps.cancel_at; }
  void on_piece(const Piece& piece) override {
    if (streamed.size() == mishaps.callback_throws_at) throw Error(ErrorCode::DeviceLost, "mine");
    streamed.push_back(*piece.token);
    faults_blamed = 0;
  }

  Mishaps mishaps;
  std::vector<Token> expected;
  std::vector<Token> streamed;
  std::uint32_t faults_blamed = 0;  ///< Since its last token.
};

struct SimulatedBoard {
  SimulatedBoard(const Calbin& package, const FakeOptions& fake, const Trouble& trouble,
                 SchedulerOptions options)
      : device(std::make_shared<TroubledDevice>(fake, trouble)), executor(package, device) {
    options.rows = executor.kv_rows();
    if (options.clock) options.clock = [this] { return device->now; };
    scheduler.emplace(executor, options);
    device->is_troubled = true;
  }

  std::shared_ptr<TroubledDevice> device;
  Executor executor;
  std::optional<Scheduler> scheduler;
  bool is_down = false;
  bool needs_trial = false;
  std::int64_t turns_to_rest = 0;
};

/// How often each thing happened, over all mixes.
using Tally = std::map<std::string, std::uint64_t>;

class Mix {
 public:
  Mix(const Calbin& package, const Tokenizer& tokenizer, std::uint32_t seed, Tally& tally)
      : package_(package),
        tokenizer_(tokenizer),
        dice_(seed),
        tally_(tally),
        retries_(dice_.one_in(4) ? dice_.below(3) : 500) {
    const ModelPlan plan = runnable_plan(package);
    const bool keeps_kv = plan.prefill_chunk < 4 || !dice_.one_in(8);
    const bool can_speculate = plan.prefill_chunk > 1 &&
                               plan.prefill.contract.logits.row_per_token &&
                               plan.decode.contract.rewindable;
    const SchedulerOptions options{
        .speculate = can_speculate && !dice_.one_in(4) ? 1 + dice_.below(8) : 0,
        .overlaps = !dice_.one_in(6),
        .overlaps_decodes = !dice_.one_in(6),
        .clock = dice_.one_in(4) ? nullptr : +[] { return std::chrono::nanoseconds{}; }};
    for (std::uint32_t count = 1 + dice_.below(2); count > 0; --count) {
      // The last device always gets well again.
      boards_.emplace_back(package, random_fake(keeps_kv, count > 1), random_trouble(), options);
    }
    limits_ = ModelLimits::of(plan, boards_[0].device->capabilities(), options.speculate);
    // Every constrained token is late. The course of these mixes depends on the threads too.
    if (seed % 8 == 0) limits_.constraint_patience = std::chrono::nanoseconds(0);
  }

  void run() {
    std::uint32_t to_come = 1 + dice_.below(10);
    for (int turn = 0; to_come > 0 || unfinished_ > 0; ++turn) {
      REQUIRE(turn < 200'000);
      if (to_come > 0 && dice_.one_in(10)) {
        --to_come;
        add_request();
      }
      // A long history on a decode-only package needs a long run of sound jobs.
      SimulatedBoard& board = boards_[dice_.below(boards_.size())];
      if (turn > 2000) board.device->is_troubled = false;
      if (turn < 2000 && dice_.one_in(300)) let_another_runtime_take(board);
      drive(board);
    }
  }

 private:
  FakeOptions random_fake(bool keeps_kv, bool may_stay_sick) {
    using enum FakeFault::Kind;
    FakeOptions fake{.strided_read = dice_.one_in(2), .keeps_kv = keeps_kv};
    std::uint64_t job = 0;
    for (std::uint32_t count = dice_.below(8); count > 0; --count) {
      const auto kind = std::array{Error, Error, Nan, Unplug}[dice_.below(4)];
      fake.faults.push_back(
          {kind, job += 1 + dice_.below(dice_.one_in(2) ? 2 : 30), count == 1 && may_stay_sick});
      gives_nan_ |= kind == Nan;
      tally_["lasting faults"] += fake.faults.back().lasts ? 1 : 0;
    }
    return fake;
  }

  Trouble random_trouble() {
    return {.seed = dice_.below(1 << 30),
            .calls_per_breakdown = dice_.one_in(2) ? 0 : 20 + dice_.below(300),
            .refuses_late = dice_.one_in(2),
            .decode_time = std::chrono::milliseconds(5),
            .prefill_time = std::chrono::milliseconds(1 + dice_.below(20))};
  }

  void add_request() {
    GenerationRequest request{.prompt = histories_[dice_.below(histories_.size())]};
    if (dice_.one_in(2)) request.prompt.resize(dice_.below(request.prompt.size() + 1));
    for (std::uint32_t count = 1 + dice_.below(12); count > 0; --count) {
      request.prompt.push_back(dice_.one_in(60) ? limits_.vocabulary - 1
                                                : dice_.below(limits_.vocabulary));
    }
    request.prompt.resize(std::min<std::size_t>(request.prompt.size(), limits_.context_length - 1));
    if (!dice_.one_in(5)) request.max_new_tokens = 1 + dice_.below(16);
    if (dice_.one_in(4) && Constraint::is_available()) {
      request.constraint = Constraint::regex("(..一丁一)+");
    }
    const auto sometimes = [&] { return dice_.one_in(10) ? dice_.below(6) : kNeverReached; };
    SimulatedRequest& added = requests_.emplace_back(
        request, limits_, tokenizer_, retries_, Mishaps{sometimes(), sometimes(), sometimes()});
    added.is_idle_work = dice_.one_in(8);
    queue_.push_back(&added);
    ++unfinished_;
  }

  void let_another_runtime_take(SimulatedBoard& board) {
    try {
      const Runtime other(package_, board.device);
      ++tally_["takeovers"];
    } catch (const Error& error) {
      REQUIRE(is_device_error(error.code()));
    }
  }

  static void set_down(SimulatedBoard& board, bool is_down) {
    board.is_down = is_down;
    board.turns_to_rest = board.scheduler->health().take_rest() / std::chrono::milliseconds(10);
    board.needs_trial = board.turns_to_rest > 0;
  }

  void drive(SimulatedBoard& board) {
    Scheduler& scheduler = *board.scheduler;
    if (board.is_down) {
      if (board.turns_to_rest-- > 0) return;
      const bool is_back = scheduler.recover() && (!board.needs_trial || scheduler.run_trial());
      ++tally_[is_back ? "recoveries" : "failed recoveries"];
      return set_down(board, !is_back);
    }
    const std::uint32_t row = dice_.below(board.executor.kv_rows());
    if (!queue_.empty() && scheduler.is_free(row)) {
      scheduler.admit(*queue_.front(), row);
      queue_.pop_front();
    }
    scheduler.step();
    set_down(board, scheduler.needs_recovery());
    if (board.is_down) REQUIRE_FALSE(scheduler.step());
    for (const Departure& departure : std::exchange(scheduler.departures(), {})) {
      auto& request = static_cast<SimulatedRequest&>(*departure.task);
      if (departure.kind == Departure::Kind::Replay) {
        ++tally_["replays"];
        request.faults_blamed += departure.cause ? 1 : 0;
        queue_.push_front(&request);
      } else {
        judge(request, departure);
      }
    }
  }

  void judge(SimulatedRequest& request, const Departure& departure) {
    --unfinished_;
    const std::size_t count = request.streamed.size();
    REQUIRE(count <= request.expected.size());
    REQUIRE(request.streamed ==
            std::vector(request.expected.begin(), request.expected.begin() + count));
    const auto history = request.completion.history();
    histories_.emplace_back(history.begin(), history.end());
    tally_["tokens"] += count;
    tally_["constrained tokens"] += request.completion.is_constrained() ? count : 0;
    if (limits_.constraint_patience && request.completion.is_constrained())
      tally_["late tokens"] += count;
    tally_["cached tokens"] += request.completion.stats().cached_tokens;
    tally_["accepted tokens"] += request.completion.stats().accepted_tokens;

    if (departure.has_failed()) return judge_failure(request, as_error(departure.cause));
    if (request.is_idle_work) {
      REQUIRE(count == 0);
      ++tally_["idle work"];
    } else if (count < request.expected.size()) {
      REQUIRE(request.is_cancelled());
      ++tally_["cancelled"];
    }
  }

  /// A request may fail only for a cause of its own, for NaN, or when its retries are spent.
  void judge_failure(SimulatedRequest& request, const Error& error) {
    INFO(error.what());
    const std::size_t count = request.streamed.size();
    if (error.code() == ErrorCode::Internal) {
      REQUIRE(count == request.mishaps.sampler_throws_at);
      ++tally_["samplers that threw"];
    } else if (std::string_view(error.what()) == "mine") {
      REQUIRE(count == request.mishaps.callback_throws_at);
      ++tally_["callbacks that threw"];
    } else if (error.code() == ErrorCode::DeviceRefused) {
      REQUIRE(std::ranges::count(request.completion.history(), kRefusedToken) > 0);
      ++tally_["refused"];
    } else if (error.code() == ErrorCode::InvalidLogits) {
      REQUIRE(gives_nan_);
      ++tally_["useless logits"];
    } else {
      REQUIRE(is_worth_retrying(error.code()));
      REQUIRE(request.faults_blamed == retries_);
      ++tally_["out of retries"];
    }
  }

  const Calbin& package_;
  const Tokenizer& tokenizer_;
  Dice dice_;
  Tally& tally_;
  std::uint32_t retries_;
  bool gives_nan_ = false;
  ModelLimits limits_;
  std::deque<SimulatedRequest> requests_;
  std::deque<SimulatedBoard> boards_;
  std::deque<SimulatedRequest*> queue_;
  std::vector<std::vector<Token>> histories_{{}};
  std::uint32_t unfinished_ = 0;
};

}  // namespace

TEST_CASE(
    "a job's failure is blamed on that job, also where it surfaces in the next one's submit") {
  FakeModel model({.kv_rows = 2, .shared_slots = true}, {.faults = {{FakeFault::Kind::Error, 1}}});
  const auto limits = ModelLimits::of(model.executor.plan(), model.device->capabilities(), 0);
  Task first(Completion({.prompt = {1, 2}, .max_new_tokens = 1}, limits, {}), 0);
  Task second(Completion({.prompt = {3, 4}, .max_new_tokens = 1}, limits, {}), 0);
  Scheduler scheduler(model.executor, {.rows = 2});
  scheduler.admit(first, 0);
  scheduler.admit(second, 1);
  while (scheduler.step()) {
  }
  REQUIRE(scheduler.departures().size() == 2);
  CHECK((scheduler.departures()[0].task == &first && scheduler.departures()[0].has_failed()));
  CHECK(second.completion.take_result().tokens == formula_tokens({3, 4}, 1, 1000));
}

TEST_CASE(
    "no mix of requests, package shapes and faults gives a wrong token or blames a bystander") {
  constexpr std::uint32_t kShapes = 60;
  constexpr std::uint32_t kMixesPerShape = 50;
  Tally tally;
  for (std::uint32_t shape = 0; shape < kShapes; ++shape) {
    Dice dice(shape);
    const Scratch scratch;
    const LanguagePackageSpec spec = random_shape(dice);
    const Calbin package = build_language_package(scratch.path(), spec);
    const Tokenizer tokenizer = letter_tokenizer(spec.vocabulary);
    for (std::uint32_t seed = shape * kMixesPerShape; seed < (shape + 1) * kMixesPerShape; ++seed) {
      CAPTURE(seed);
      Mix(package, tokenizer, seed, tally).run();
    }
  }
  for (const std::string event :
       {"tokens", "cached tokens", "accepted tokens", "replays", "recoveries", "failed recoveries",
        "lasting faults", "takeovers", "cancelled", "idle work", "samplers that threw",
        "callbacks that threw", "refused", "useless logits", "out of retries"}) {
    CHECK_MESSAGE(tally[event] >= 100, event);
  }
  if (lacks_xgrammar()) return;
  CHECK(tally["constrained tokens"] >= 100);
  CHECK(tally["late tokens"] >= 100);
}

}  // namespace calrt::test
