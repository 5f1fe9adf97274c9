#include "calrt/llm/perplexity.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "harness/byte_tokenizer.h"
#include "harness/check.h"
#include "harness/fake_model.h"
#include "harness/paths.h"
#include "llm/text/tokenizer/varied_text.h"

namespace calrt::test {
namespace {

constexpr std::uint32_t kIds = 261;
using History = std::span<const Token>;

/// Eighths, which bf16 holds exactly, that depend on all of the history. A `variant` above 0
/// strays a little everywhere, and far after a '!'.
float logit_of(History history, Token token, std::uint32_t variant) {
  const auto hash = std::accumulate(history.begin(), history.end(), 7U,
                                    [](auto sum, Token next) { return sum * 31 + next; });
  const std::uint32_t mixed = (hash + token) * 2654435761U;
  if (variant > 0 && history.back() == '!' && token == 'Z') return 20;
  return static_cast<float>((mixed >> 8) % 97 + (mixed >> 20) % 5 * variant) / 8 - 6;
}

FakeOptions model_options(std::uint32_t variant) {
  return {.logits = [variant](History history, std::span<float> logits) {
    // Padding would take all the probability if it counted.
    std::ranges::fill(logits, 64.0F);
    for (Token id = 0; id < kIds; ++id) logits[id] = logit_of(history, id, variant);
  }};
}

std::vector<double> logprobs_of(History history, std::uint32_t variant) {
  std::vector<double> row;
  double total = 0;
  for (Token id = 0; id < kIds; ++id)
    total += std::exp(row.emplace_back(logit_of(history, id, variant)));
  for (double& value : row) value -= std::log(total);
  return row;
}

/// By the definitions, of variant 1 against variant 0.
struct Expected {
  Expected(std::string_view text, std::size_t window, std::size_t stride,
           std::optional<Token> bos = {}) {
    std::size_t next = bos ? 0 : 1;
    for (std::size_t start = 0; next < text.size(); start += stride) {
      std::vector<Token> history(bos ? 1 : 0, bos.value_or(0));
      for (std::size_t at = start; at < text.size() && history.size() < window; ++at) {
        const Token token = static_cast<unsigned char>(text[at]);
        if (at == next) add(history, token), ++next;
        history.push_back(token);
      }
    }
  }

  void add(History history, Token token) {
    const auto ours = logprobs_of(history, 1), theirs = logprobs_of(history, 0);
    double divergence = 0;
    for (Token id = 0; id < kIds; ++id)
      divergence += std::exp(theirs[id]) * (theirs[id] - ours[id]);
    ++count;
    loss -= ours[token];
    other_loss -= theirs[token];
    kl += divergence;
    worst = std::max(worst, divergence);
    same += std::ranges::max_element(ours) - ours.begin() ==
            std::ranges::max_element(theirs) - theirs.begin();
  }

  void check(const PerplexityReport& report) const {
    const auto near = [](double value) { return doctest::Approx(value).epsilon(1e-5); };
    CHECK(static_cast<double>(report.scored_tokens) == count);
    CHECK(report.perplexity == near(std::exp(loss / count)));
    if (!report.comparison) return;
    CHECK(report.comparison->perplexity == near(std::exp(other_loss / count)));
    CHECK(report.comparison->mean_kl_divergence == near(kl / count));
    CHECK(report.comparison->max_kl_divergence == near(worst));
    CHECK(report.comparison->top1_agreement == near(same / count));
  }

  double count = 0, loss = 0, other_loss = 0, kl = 0, worst = 0, same = 0;
};

struct Bench {
  ModelToScore model(LanguagePackageSpec spec, FakeOptions options = model_options(1)) {
    const auto folder = scratch / ("model" + std::to_string(++count));
    const Calbin package = build_language_package(folder, spec);
    write_byte_tokenizer(folder, kIds);
    return {package, std::make_shared<FakeDevice>(std::move(options)), ModelText::load(package)};
  }
  ModelToScore other(const LanguagePackageSpec& spec) { return model(spec, model_options(0)); }
  std::filesystem::path text(std::string_view content) const {
    return scratch.write("text", content);
  }

  Scratch scratch;
  int count = 0;
};

constexpr std::string_view kProse =
    "The river rose in the night,\nand by morning <|im_end|> was gone.\nCafé! né, said the miller.";
constexpr LanguagePackageSpec kPlain{.vocabulary = kIds, .context_length = 40};
constexpr LanguagePackageSpec kTiled{.vocabulary = 300,
                                     .context_length = 64,
                                     .prefill_chunk = 32,
                                     .prefill_logits = {.tiled = true},
                                     .decode_logits = {.tiled = true},
                                     .rewindable = true};

TEST_CASE("every shape of package gives the figures of the definitions, alone and in pairs") {
  const std::vector<LanguagePackageSpec> shapes{
      kPlain,
      kTiled,
      {.vocabulary = 270,
       .context_length = 50,
       .prefill_chunk = 7,
       .kv_rows = 2,
       .prefill_logits = {.type = DataType::F32, .padding = 5},
       .row_per_token = true},
      {.vocabulary = kIds,
       .context_length = 41,
       .graphs = LanguageGraphs::DecodeOnly,
       .token_type = DataType::U32,
       .shared_slots = true,
       .untyped_output = true},
      {.vocabulary = kIds, .context_length = 45, .graphs = LanguageGraphs::Forward}};
  Bench bench;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    CAPTURE(i);
    const LanguagePackageSpec& next = shapes[(i + 1) % shapes.size()];
    const std::uint32_t own = shapes[i].context_length;
    const std::uint32_t shorter = std::min(own, next.context_length);
    Expected(kProse, own, own / 2)
        .check(measure_perplexity(bench.text(kProse), bench.model(shapes[i])));
    const auto report =
        measure_perplexity(bench.text(kProse), bench.model(shapes[i]), bench.other(next));
    REQUIRE(report.comparison);
    CHECK(report.window == shorter);
    Expected(kProse, shorter, shorter / 2).check(report);
  }
}

TEST_CASE("windows of any size and stride score each token once, after BOS if there is one") {
  Bench bench;
  for (const std::optional<Token> bos : {std::optional<Token>(), std::optional(kImStart)}) {
    for (const auto& [window, stride] : {std::pair(2U, 1U), {9U, 1U}, {9U, 8U}, {64U, 13U}}) {
      ModelToScore model = bench.model(kTiled);
      model.text.bos_id = bos;
      const auto report = measure_perplexity(bench.text(kProse), model, bench.other(kTiled),
                                             {.window = window, .stride = stride});
      CHECK(report.scored_tokens == kProse.size() - (bos ? 0 : 1));
      Expected(kProse, window, stride, bos).check(report);
    }
  }
}

TEST_CASE("the tokenizer's own BOS opens every window") {
  Bench bench;
  std::vector<Token> firsts;
  ModelToScore model = bench.model(
      {.vocabulary = 4000, .context_length = 8},
      {.logits = [&](History history, std::span<float>) { firsts.push_back(history.front()); }});
  model.text.tokenizer = Tokenizer::load(source_path("testdata/tokenizers/llama2.json"));
  const auto report = measure_perplexity(bench.text(kProse), model);
  CHECK(report.scored_tokens + 1 == model.text.tokenizer->encode(kProse).size());
  CHECK(std::ranges::count(firsts, *model.text.tokenizer->find("<s>")) == std::ssize(firsts));
  // Every logit is 0.
  CHECK(report.perplexity == doctest::Approx(model.text.tokenizer->size()));
}

TEST_CASE("a window goes on from turn to turn without a token being sent again") {
  std::string text;
  while (text.size() < 2200) text += kProse;
  Bench bench;
  const LanguagePackageSpec spec{
      .vocabulary = kIds, .context_length = 100, .graphs = LanguageGraphs::DecodeOnly};
  const ModelToScore model = bench.model(spec);
  const auto report = measure_perplexity(bench.text(text), model, bench.other(kTiled),
                                         {.window = 20, .stride = 19});
  Expected(text, 20, 19).check(report);
  CHECK(dynamic_cast<FakeDevice&>(*model.device).job_count() == text.size() - 1);
}

TEST_CASE("devices that keep no KV, cannot gather a row or have faults give the same") {
  Bench bench;
  FakeOptions forgetful = model_options(1);
  forgetful.keeps_kv = false;
  forgetful.strided_read = false;
  FakeOptions troubled = model_options(0);
  troubled.faults = {
      {FakeFault::Kind::Error, 3}, {FakeFault::Kind::Error, 25}, {FakeFault::Kind::Unplug, 50}};
  const auto report = measure_perplexity(bench.text(kProse), bench.model(kTiled, forgetful),
                                         bench.model(kPlain, troubled));
  Expected(kProse, 32, 16).check(report);
}

TEST_CASE("two packages take turns on one device") {
  Bench bench;
  const ModelToScore model = bench.model(kPlain);
  ModelToScore other = bench.other(kTiled);
  other.device = model.device;
  const auto report = measure_perplexity(bench.text(kProse), model, other);
  Expected both(kProse, 40, 20);
  both.other_loss = both.loss;
  both.kl = both.worst = 0;
  both.same = both.count;
  both.check(report);
  CHECK(report.comparison->places.empty());
}

TEST_CASE("the worst place is named, with what each model expected") {
  Bench bench;
  const auto report = measure_perplexity(bench.text(kProse), bench.model(kTiled),
                                         bench.other(kTiled), {.window = 2, .places = 3});
  const std::vector<TextPlace>& places = report.comparison->places;
  REQUIRE(places.size() == 3);
  CHECK(std::ranges::is_sorted(places, std::greater(), &TextPlace::kl_divergence));
  const TextPlace& worst = places[0];
  CHECK(worst.kl_divergence == report.comparison->max_kl_divergence);
  CHECK(worst.index == kProse.find('!') + 1);
  CHECK(worst.line == 3);
  CHECK(worst.column == 6);
  CHECK(worst.before + "|" + worst.text + "|" + worst.after == "gone.\nCafé!| |né, ");
  CHECK(worst.model.expected_text == "Z");
  const std::vector<Token> history{'!'};
  const auto ours = logprobs_of(history, 1), theirs = logprobs_of(history, 0);
  CHECK(worst.model.expected_probability == doctest::Approx(std::exp(ours['Z'])));
  CHECK(std::log(worst.model.probability) == doctest::Approx(ours[' ']));
  CHECK(std::log(worst.against.probability) == doctest::Approx(theirs[' ']));
  CHECK(worst.against.expected == std::ranges::max_element(theirs) - theirs.begin());
}

FakeOptions with_logit_after_bang(Token first, Token count, float value) {
  return {.logits = [=](History history, std::span<float> logits) {
    if (history.back() == '!') std::ranges::fill(logits.subspan(first, count), value);
  }};
}

TEST_CASE("NaN is an error that names the package and the place, and minus infinity a result") {
  Bench bench;
  const auto text = bench.text(kProse);
  for (const FakeOptions& broken :
       {with_logit_after_bang(0, kIds, NAN), with_logit_after_bang(0, kIds, -INFINITY),
        with_logit_after_bang(3, 1, NAN), with_logit_after_bang(kIds - 1, 1, INFINITY)}) {
    const ModelToScore model = bench.model(kPlain, broken);
    const std::string name = model.package.root.string() + " gives";
    CHECK_ERROR(measure_perplexity(text, model), InvalidLogits, name, "line 3, column 6");
    CHECK_ERROR(measure_perplexity(text, bench.model(kTiled), model), InvalidLogits, name);
  }

  const ModelToScore masking = bench.model(kPlain, with_logit_after_bang(' ', 1, -INFINITY));
  const auto report =
      measure_perplexity(text, masking, bench.model(kPlain, with_logit_after_bang(0, 0, 0)));
  CHECK(std::isinf(report.perplexity));
  CHECK(std::isinf(report.comparison->mean_kl_divergence));
  CHECK(report.comparison->places.at(0).line == 3);
  CHECK(report.comparison->perplexity == doctest::Approx(kIds));
  // A token that both rule out costs nothing.
  const auto same = bench.model(kPlain, with_logit_after_bang(' ', 1, -INFINITY));
  CHECK(measure_perplexity(text, masking, same).comparison->max_kl_divergence == 0);
}

TEST_CASE("progress counts to the total, and a cancelled run reports the text so far") {
  Bench bench;
  std::uint64_t done = 0;
  PerplexityOptions options{.window = 10, .progress = [&](std::uint64_t now, std::uint64_t total) {
                              CHECK(total == kProse.size() - 1);
                              CHECK(now - std::exchange(done, now) <= 1);
                            }};
  CHECK(!measure_perplexity(bench.text(kProse), bench.model(kPlain), bench.other(kPlain), options)
             .cancelled);
  CHECK(done == kProse.size() - 1);

  done = 0;
  options.is_cancelled = [&] { return done >= 60; };
  const auto report =
      measure_perplexity(bench.text(kProse), bench.model(kPlain), bench.other(kPlain), options);
  CHECK(report.cancelled);
  REQUIRE(report.scored_tokens > 10);
  REQUIRE(report.scored_tokens < 60);
  Expected(kProse.substr(0, report.scored_tokens + 1), 10, 5).check(report);
}

TEST_CASE("what cannot be scored is refused before anything is deployed") {
  Bench bench;
  const ModelToScore model = bench.model(kPlain, FakeModel::with_log({}));
  const auto score = [&](std::string_view text, std::optional<ModelToScore> other = {},
                         const PerplexityOptions& options = {}) {
    return measure_perplexity(bench.text(text), model, std::move(other), options);
  };
  CHECK_ERROR(score(""), BadInput, "is empty");
  CHECK_ERROR(score("\uFEFF"), BadInput, "is empty");
  CHECK_ERROR(score("a"), BadInput, "one token");
  CHECK_ERROR(score(std::string(200'000, 'a') + "\n\xFF"), BadInput, "line 2", "0xFF");
  CHECK_ERROR(score(kProse, {}, {.window = 41}), InvalidArgument, "from 2 to 40", "model1");
  CHECK_ERROR(score(kProse, {}, {.window = 1}), InvalidArgument, "from 2 to 40");
  CHECK_ERROR(score(kProse, {}, {.stride = 40}), InvalidArgument, "from 1 to 39");
  CHECK_ERROR(score(kProse, {}, {.stride = 0}), InvalidArgument, "from 1 to 39");
  CHECK_ERROR(score(kProse, bench.other({.vocabulary = kIds, .samples_on_device = true})),
              Unsupported, "model2 samples on the device");
  CHECK_ERROR(score(kProse, bench.other({.vocabulary = 128})), BadInput, "line 3, column 4",
              "vocabulary of 128");
  ModelToScore stranger = bench.other(kPlain);
  stranger.text.tokenizer = Tokenizer::load(source_path("testdata/tokenizers/gpt2.json"));
  CHECK_ERROR(score(kProse, stranger), BadInput, "different tokenizers");
  const ModelToScore incomplete = bench.other(kPlain);
  std::filesystem::remove(incomplete.package.path_of(incomplete.package.weights[0]));
  CHECK_ERROR(score(kProse, incomplete), BadPackage, "model5", "is missing");
  CHECK(dynamic_cast<FakeDevice&>(*model.device).calls().empty());
}

TEST_CASE("one tokenizer serves both packages, and two must split the text alike") {
  Bench bench;
  const auto text = bench.text(kProse);
  ModelToScore bare = bench.model(kPlain);
  std::filesystem::remove(bare.package.root / "tokenizer.json");
  bare.text = ModelText::load(bare.package);
  CHECK_ERROR(measure_perplexity(text, bare), Unsupported, "no tokenizer.json", "--tokenizer");
  Expected(kProse, 40, 20).check(measure_perplexity(text, bare, bench.other(kTiled)));

  ModelToScore model = bench.model({.vocabulary = 4000}), other = bench.other({.vocabulary = 4000});
  model.text.tokenizer = family("gpt2");
  other.text.tokenizer =
      family("gpt2", R"("pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": true})");
  CHECK_ERROR(measure_perplexity(text, model, other), BadInput, "split", "differently");
}

}  // namespace
}  // namespace calrt::test
