// Constraints in whole generations.
#include <future>

#include "calrt/llm/engine.h"
#include "calrt/llm/generator.h"
#include "calrt/llm/sampler.h"
#include "grammar/reply_constraint.h"
#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/constraints.h"
#include "harness/fake_model.h"
#include "llm/schedule/troubled_device.h"
#include "sampling/steered_sampler.h"
#include "schedule/constrained_chooser.h"
#include "schedule/scheduler.h"
#include "text/reply/reply_syntax.h"

namespace calrt::test {
namespace {

using namespace std::chrono_literals;

constexpr Token kThink = kFirstExtraToken;
constexpr Token kEndThink = kFirstExtraToken + 1;
constexpr LanguagePackageSpec kByteModel{.vocabulary = 261, .context_length = 2048};
constexpr ReplySyntax kThinkingSyntax;

Tokenizer thinking_tokenizer() {
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), kByteModel.vocabulary, {"<think>", "</think>"});
  return Tokenizer::load(scratch.path());
}

std::vector<Token> byte_tokens(std::string_view text) { return {text.begin(), text.end()}; }

GenerationRequest request_for(Constraint constraint) {
  return {.prompt = {1, 2}, .end_ids = {kImEnd}, .constraint = std::move(constraint)};
}

TEST_CASE("forced text goes to the device in one job, and a finished text needs no end token") {
  if (lacks_xgrammar()) return;
  FakeModel model(kByteModel, {.script = {{{2}, byte_tokens("b-----c!")}}});
  GenerationRequest request = request_for(Constraint::regex("[ab]-----[cd]!"));
  request.sampling.logprobs = 0;
  const GenerationResult result = Generator(model.executor, thinking_tokenizer()).generate(request);
  CHECK(result.text == "b-----c!");
  CHECK(result.finish_reason == FinishReason::Stop);
  CHECK(model.device->job_count() == 2);
  CHECK(result.logprobs.at(0).chosen.logprob < 0);
  CHECK(result.logprobs.at(1).chosen.logprob == 0);
}

TEST_CASE("a reply whose readings are slow to follow is given up long before its end") {
  if (lacks_xgrammar()) return;
  const GenerationRequest request =
      request_for(Constraint::grammar(R"(root ::= ([a-z]+ " "?){1,200})"));
  ReplyConstraint constraint(request, thinking_tokenizer(), kByteModel.vocabulary);
  const auto follow = [&] {
    for (int byte = 0; byte < 1000; ++byte) constraint.accept('a');
  };
  CHECK_ERROR(follow(), LimitExceeded, "too many ways");
}

TEST_CASE("a reasoning model thinks freely, and its answer keeps to the constraint") {
  if (lacks_xgrammar()) return;
  const std::vector<Token> thought = byte_tokens("\nNot {JSON.\n") + std::vector<Token>{kEndThink};
  FakeModel model(kByteModel,
                  {.script = {{{2}, std::vector<Token>{kThink} + thought + byte_tokens("\n\nno")},
                              {{3}, thought + byte_tokens("\n\n\n\n")}}});
  Generator generator(model.executor, thinking_tokenizer());
  GenerationRequest request = request_for(Constraint::regex("yes|no"));
  request.reply.syntax = &kThinkingSyntax;
  const auto check = [&](std::string_view reasoning) {
    const GenerationResult result = generator.generate(request);
    CHECK(result.message.reasoning_content == reasoning);
    CHECK(request.constraint->matches(result.message.content));
    CHECK(result.finish_reason == FinishReason::Stop);
  };
  check("Not {JSON.");
  request.reply.thinking_budget = 4;
  check("Not");
  request.reply.thinking_budget.reset();
  request.prompt = {kEndThink, 2};
  check("");
  request.prompt = {3};
  request.reply.starts_in_thought = true;
  check("Not {JSON.");
}

TEST_CASE("a reply that opens with the tag is a thought, even if the answer could spell it") {
  if (lacks_xgrammar()) return;
  for (const std::vector<Token>& opening : {std::vector<Token>{kThink}, byte_tokens(" <think>")}) {
    for (const Token first : {Token{1}, kEndThink}) {
      ReplyConstraint reply({.prompt = {first, 2},
                             .end_ids = {kImEnd},
                             .reply = {.syntax = &kThinkingSyntax},
                             .constraint = Constraint::regex("[^\"]{1,9}")},
                            thinking_tokenizer(), kByteModel.vocabulary);
      std::vector<float> logits(kByteModel.vocabulary);
      logits[kImEnd] = 2;
      logits['a'] = 1;
      SteeredSampler sampler({.temperature = 0});
      for (const Token token : opening) reply.accept(token);
      CHECK(reply.sample(sampler, LogitsView(logits)) == 'a');
      CHECK_FALSE(reply.is_whole_reply("<think>a"));
      for (const Token token : byte_tokens("a long \"one\"</think>b")) reply.accept(token);
      CHECK(reply.sample(sampler, LogitsView(logits)) == kImEnd);
      CHECK(reply.is_whole_reply(" <think>a</think>b"));
    }
  }
}

TEST_CASE("an answer keeps its own line ends after a thought") {
  if (lacks_xgrammar()) return;
  FakeModel model(kByteModel, {.script = {{{2},
                                           std::vector<Token>{kEndThink} + byte_tokens("\n\n\n\n") +
                                               std::vector<Token>{kImEnd}}}});
  Generator generator(model.executor, thinking_tokenizer());
  for (const char* regex : {R"(\n)", R"(\n+)", R"(\n\nx)"}) {
    GenerationRequest request = request_for(Constraint::regex(regex));
    request.reply = {.syntax = &kThinkingSyntax, .starts_in_thought = true};
    const GenerationResult result = generator.generate(request);
    CHECK(result.finish_reason == FinishReason::Stop);
    CHECK_MESSAGE(request.constraint->matches(result.message.content), regex);
  }
}

TEST_CASE("the model's suppressed tokens hold under a constraint, also against forced text") {
  if (lacks_xgrammar()) return;
  const Scratch scratch;
  write_byte_tokenizer(scratch.path(), kByteModel.vocabulary, {"ab"});
  FakeModel model(kByteModel);
  Generator generator(model.executor, Tokenizer::load(scratch.path()));
  const auto tokens_of = [&](const char* regex, TokenSuppression suppression) {
    GenerationRequest request = request_for(Constraint::regex(regex));
    request.suppression = std::move(suppression);
    request.sampling.logit_bias = {{kImEnd, 100}, {'x', 70}};
    return generator.generate(request).tokens;
  };
  CHECK(tokens_of("[xy]+", {}) == byte_tokens("x"));
  CHECK(tokens_of("[xy]+", {.min_new_tokens = 3}) == byte_tokens("xxx"));
  CHECK(tokens_of("--[xy]*", {.min_new_tokens = 3}) == byte_tokens("--x"));
  CHECK(tokens_of("[xy]{2}", {.begin_suppress_tokens = {'x'}}) == byte_tokens("yx"));
  CHECK(tokens_of("ab", {}) == byte_tokens("ab"));
  CHECK(tokens_of("ab", {.begin_suppress_tokens = {'a'}}) == std::vector{kFirstExtraToken});
  CHECK(tokens_of("-ab", {.suppress_tokens = {'a'}}) == std::vector<Token>{'-', kFirstExtraToken});
  // A text to which nothing can be added ends all the same.
  CHECK(tokens_of("x", {.min_new_tokens = 3}) == byte_tokens("x"));
  CHECK(tokens_of("", {.min_new_tokens = 3}).empty());
  CHECK_ERROR(tokens_of("x", {.begin_suppress_tokens = {'x'}}), BadInput, "suppressed tokens");
}

TEST_CASE("a stop string gives Stop only if what is left keeps to the constraint") {
  if (lacks_xgrammar()) return;
  FakeModel model(kByteModel, {.script = {{{2}, byte_tokens("abcd")}}});
  Generator generator(model.executor, thinking_tokenizer());
  GenerationRequest request = request_for(Constraint::regex("[a-z]{2,}"));
  request.stop = {"b"};
  CHECK(generator.generate(request).finish_reason == FinishReason::Length);
  request.stop = {"c"};
  CHECK(generator.generate(request).finish_reason == FinishReason::Stop);
}

TEST_CASE("a bad constraint fails only its own request") {
  if (lacks_xgrammar()) return;
  const Scratch scratch;
  LanguagePackageSpec spec = kByteModel;
  spec.kv_rows = 2;
  Engine engine(build_language_package(scratch.path(), spec), {std::make_shared<FakeDevice>()},
                thinking_tokenizer());
  const Constraint digits = Constraint::regex(R"(\d{200})");
  Stream good = engine.submit(request_for(digits));
  CHECK_ERROR(engine.submit(request_for(Constraint::json_schema("[]"))), BadInput, "the schema");
  Stream stuck =
      engine.submit(request_for(Constraint::grammar(R"(root ::= [ab] [^\x00-\U0010ffff])")));
  CHECK_ERROR(stuck.result(), BadInput, "allows no token");
  GenerationRequest endless = request_for(Constraint::grammar("root ::= root root | [ab]"));
  endless.suppression.min_new_tokens = 1000;
  Stream tangled = engine.submit(endless);
  CHECK_ERROR(tangled.result(), LimitExceeded, "too many ways");
  const GenerationResult result = good.result();
  CHECK(digits.matches(result.text));
  CHECK(result.stats.retries == 0);
}

/// A rule that keeps so many readings open, whatever letters it is given.
std::string wide_rule(int readings) {
  std::string rule = "wide ::= [a-z]";
  for (int reading = 0; reading < readings; ++reading) {
    rule += " | [a-z]* \"" + std::to_string(reading) + "-;\"";
  }
  return rule;
}

TEST_CASE("a constraint that is stopped and moved to a thread gives the same reply") {
  if (lacks_xgrammar()) return;
  FakeModel model(kByteModel);
  auto limits = ModelLimits::of(model.executor.plan(), model.device->capabilities(), 0);
  limits.constraint_patience = 1ns;
  // Work is stopped only once it has been long enough to look at the clock, so in `wide`.
  for (const char* root :
       {"root ::= [a-z]{3} wide{2}\n", "root ::= [a-z] [é-ü] [0-9] wide \"!!\"\n"}) {
    for (const std::uint64_t seed : {1, 2, 3}) {
      GenerationRequest request = request_for(Constraint::grammar(root + wide_rule(600)));
      request.sampling = {
          .temperature = 2, .top_p = 0.9F, .presence_penalty = 1, .seed = seed, .logprobs = 1};
      request.max_new_tokens = 16;
      const auto expected = Generator(model.executor, thinking_tokenizer()).generate(request);

      Task task(Completion(request, limits, thinking_tokenizer()), 0);
      Scheduler scheduler(model.executor, {});
      scheduler.admit(task, 0);
      std::optional<std::size_t> first_late;
      while (scheduler.step()) {
        if (!first_late && task.completion.is_late()) first_late = task.completion.history().size();
      }
      CHECK(first_late > request.prompt.size());
      const GenerationResult result = task.completion.take_result();
      CHECK(result.tokens == expected.tokens);
      CHECK(result.logprobs == expected.logprobs);
      CHECK(result.finish_reason == expected.finish_reason);
    }
  }
}

/// Slow to step through, yet compiled within the limit of time, which a sanitizer brings nearer.
constexpr int kSlowWidth = kIsSanitized ? 2500 : 10000;

TEST_CASE("a constraint that is quick again leaves its thread") {
  if (lacks_xgrammar()) return;
  const GenerationRequest request =
      request_for(Constraint::grammar("root ::= \"<\" wide [A-Z]+\n" + wide_rule(kSlowWidth)));
  const Tokenizer tokenizer = thinking_tokenizer();
  ConstrainedChooser chooser(request, tokenizer, kByteModel.vocabulary, 2ms);
  SteeredSampler sampler(request.sampling);
  const std::vector<float> logits(kByteModel.vocabulary);
  const auto is_late = [&](char byte) {
    if (chooser.choose(static_cast<Token>(byte), sampler, LogitsView(logits))) return false;
    REQUIRE(chooser.collect(10min));
    return true;
  };
  REQUIRE(std::ranges::count_if(std::string_view("<abcdefgh1-;"), is_late) > 0);
  CHECK(std::ranges::count_if(std::string(200, 'A'), is_late) < 200);
}

TEST_CASE("other requests go on while a constraint is slow over one token") {
  if (lacks_xgrammar()) return;
  const Scratch scratch;
  LanguagePackageSpec spec = kByteModel;
  spec.kv_rows = 2;
  write_byte_tokenizer(scratch.path(), spec.vocabulary, {std::string(1000, 'a')});
  Engine engine(build_language_package(scratch.path(), spec), {std::make_shared<FakeDevice>()},
                Tokenizer::load(scratch.path()));
  // The device's thread shows the logits just before it draws from them.
  std::promise<void> is_drawing;
  GenerationRequest request =
      request_for(Constraint::grammar("root ::= wide\n" + wide_rule(kSlowWidth)));
  // Trying the long token would go on until a limit ended it.
  request.sampling.logit_bias = {{kFirstExtraToken, 100}};
  request.max_new_tokens = 1;
  const Stream slow = engine.submit_with(
      request, {.on_logits = [&](std::uint32_t, const LogitsView&) { is_drawing.set_value(); }});
  is_drawing.get_future().wait();
  CHECK(engine.submit({.prompt = {3}, .max_new_tokens = 4}).result().tokens.size() == 4);
  CHECK_FALSE(slow.wait_for_result({}));
  slow.cancel();
  CHECK(slow.result().finish_reason == FinishReason::Cancelled);
}

TEST_CASE("a constraint needs a tokenizer") {
  FakeModel model(kByteModel);
  CHECK_ERROR(Generator(model.executor).generate(request_for(Constraint::any_json())), Unsupported,
              "tokenizer");
}

TEST_CASE("forced tokens go as a prefill job only where that is quicker") {
  if (lacks_xgrammar()) return;
  // Fifty times, two tokens are drawn and three forced.
  const auto time_with = [](std::chrono::milliseconds prefill_time) {
    const Scratch scratch;
    const auto device = std::make_shared<TroubledDevice>(
        FakeOptions{}, Trouble{.decode_time = 5ms, .prefill_time = prefill_time});
    Executor executor(build_language_package(scratch.path(), kByteModel), device);
    Scheduler scheduler(executor, {.clock = [&] { return device->now; }});
    Task task(Completion(request_for(Constraint::regex("([a-z]{2}---){50}")),
                         ModelLimits::of(executor.plan(), device->capabilities(), 0),
                         thinking_tokenizer()),
              0);
    scheduler.admit(task, 0);
    while (scheduler.step()) {
    }
    const GenerationResult result = task.completion.take_result();
    CHECK_MESSAGE(result.tokens.size() == 250, result.text);
    return device->now;
  };
  CHECK(time_with(6ms) <= 50 * (5ms + 6ms));
  CHECK(time_with(60ms) <= 250 * 5ms + 3 * 60ms);
}

}  // namespace
}  // namespace calrt::test
