#include <algorithm>
#include <cstring>
#include <numeric>
#include <random>

#include "bench/llguidance_peer.h"
#include "bench/measure.h"
#include "bench/schema_cases.h"
#include "bench/workloads.h"
#include "calrt/device/fake.h"
#include "calrt/llm/generator.h"
#include "common/console.h"
#include "files/temporary_folder.h"
#include "grammar/reply_constraint.h"
#include "sampling/steered_sampler.h"
#include "support/fail.h"
#include "text/text.h"
#include "text/utf8.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kNoiseTokens = 48;
constexpr std::uint32_t kConstraintRows = 7;
/// Top-p alone on noise is slow, so it takes only one schema in so many.
constexpr std::size_t kSchemasPerSlowWalk = 10;
/// Above make_logits()'s best by 2, which leaves the others 4% at Qwen3's temperature.
constexpr float kFavouredLogit = 22;

SamplingOptions qwen_sampling(std::uint32_t top_k) {
  return {.temperature = 0.6F, .top_k = top_k, .top_p = 0.95F, .seed = 1};
}

/// As the fake device's: one token at 8, and the others anywhere from -4 to 4.
AlignedBytes make_noise(std::uint32_t seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<float> uniform(-4, 4);
  std::vector<Bf16> logits(kBenchVocabulary);
  for (Bf16& logit : logits) logit = Bf16::from_float(uniform(random));
  logits[random() % logits.size()] = Bf16::from_float(8);
  AlignedBytes row(kBenchRowBytes);
  std::memcpy(row.data(), logits.data(), kBenchRowBytes);
  return row;
}

double mean_of(const std::vector<double>& samples) {
  return std::accumulate(samples.begin(), samples.end(), 0.0) / static_cast<double>(samples.size());
}

/// Walks through constraints, and times what each token takes beyond sampling it freely.
class ConstraintTimer {
 public:
  ConstraintTimer(Tokenizer tokenizer, Token end_id)
      : tokenizer_(std::move(tokenizer)), end_id_(end_id) {
    for (std::uint32_t seed = 0; seed < kConstraintRows; ++seed) {
      peaked_.push_back(make_logits(seed));
      noise_.push_back(make_noise(seed));
    }
    // The first constraint builds the tree of the vocabulary, which every later one shares.
    start(Constraint::literal(""));
  }

  /// With compiling, so only the first call for a schema counts.
  double first_token(const Constraint& constraint) {
    const double compiling = cpu_seconds([&] { start(constraint); });
    std::vector<Token> tokens(1);
    return compiling + walk(constraint, {}, tokens, true).front();
  }

  /// The logits favour each of `tokens` in turn. On noise, `tokens` become those that are drawn.
  std::vector<double> walk(const Constraint& constraint, const SamplingOptions& options,
                           std::vector<Token>& tokens, bool is_noise) {
    ReplyConstraint text = start(constraint);
    SteeredSampler constrained(options);
    SteeredSampler unconstrained(options);
    std::vector<double> seconds;
    for (bool has_ended = false; !has_ended && seconds.size() < tokens.size();) {
      Token& token = tokens[seconds.size()];
      AlignedBytes& bytes = (is_noise ? noise_ : peaked_)[next_row_++ % kConstraintRows];
      const std::span row(reinterpret_cast<Bf16*>(bytes.data()), tokenizer_.size());
      const Bf16 displaced = row[token];
      const Token place = token;
      if (!is_noise) row[token] = Bf16::from_float(kFavouredLogit);
      const LogitsView logits{std::span<const Bf16>(row)};
      // Neither side pays for bringing the row into the cache.
      read_plainly(bytes);
      const double with = cpu_seconds([&] {
        const Token drawn = text.sample(constrained, logits);
        if (is_noise) token = drawn;
        if (token != end_id_) text.accept(token);
        has_ended = token == end_id_ || text.has_ended();
      });
      seconds.push_back(with - cpu_seconds([&] { unconstrained.sample(logits); }));
      row[place] = displaced;
    }
    tokens.resize(seconds.size());
    return seconds;
  }

 private:
  ReplyConstraint start(const Constraint& constraint) const {
    return {{.end_ids = {end_id_}, .constraint = constraint}, tokenizer_, kBenchVocabulary};
  }

  Tokenizer tokenizer_;
  Token end_id_;
  std::vector<AlignedBytes> peaked_;
  std::vector<AlignedBytes> noise_;
  std::size_t next_row_ = 0;
};

/// Our seconds and the peer's, for the tokens that both took.
struct PairedTimes {
  void add(const std::vector<double>& our_walk, const std::vector<double>& peer_walk) {
    const auto both = static_cast<std::ptrdiff_t>(std::min(our_walk.size(), peer_walk.size()));
    ours.insert(ours.end(), our_walk.begin(), our_walk.begin() + both);
    peers.insert(peers.end(), peer_walk.begin(), peer_walk.begin() + both);
  }

  std::vector<double> ours;
  std::vector<double> peers;
};

/// A schema that compiles, with the valid documents that it accepts.
struct UsableSchema {
  Constraint constraint;
  std::vector<std::string> documents;
};

BenchResults time_constraints(const SuiteInputs& inputs, const Tokenizer& tokenizer, Token end_id,
                              const std::vector<SchemaCase>& cases,
                              std::vector<UsableSchema>& usable) {
  ConstraintTimer timer(tokenizer, end_id);
  const auto encode = [&](std::string_view text) {
    return tokenizer.encode(text, {.add_special_tokens = false, .parse_special = false});
  };
  std::vector<PeerTask> tasks;
  std::vector<double> first_tokens;
  std::vector<std::vector<double>> on_noise;
  for (const SchemaCase& each : cases) try {
      const Constraint constraint = Constraint::json_schema(each.schema, {.source = each.name});
      const double first = timer.first_token(constraint);
      PeerTask task{each.schema, {.noise = std::vector<Token>(kNoiseTokens)}};
      std::vector<double> noise = timer.walk(constraint, {}, task.tokens.noise, true);
      UsableSchema& added = usable.emplace_back(UsableSchema{constraint, {}});
      for (const std::string& document : each.valid) {
        if (!constraint.matches(document)) continue;
        added.documents.push_back(document);
        task.tokens.documents.push_back(encode(document));
      }
      first_tokens.push_back(first);
      on_noise.push_back(std::move(noise));
      tasks.push_back(std::move(task));
    } catch (const Error& error) {
      print_aside(fmt::format("Refused: {}\n", printable(error.what())));
    }

  const PeerResults peer = run_llguidance(inputs, end_id, tasks);
  PairedTimes first, greedy, top_k, top_p, noise, noise_top_p;
  for (std::size_t index = 0; index < tasks.size(); ++index) {
    const PeerTimes& theirs = peer.times.at(index);
    if (!theirs.first_token) continue;
    const Constraint& constraint = usable[index].constraint;
    first.add({first_tokens[index]}, {*theirs.first_token});
    noise.add(on_noise[index], theirs.tokens.noise);
    for (std::size_t document = 0; document < theirs.tokens.documents.size(); ++document) {
      std::vector<Token>& tokens = tasks[index].tokens.documents[document];
      const std::vector<double>& times = theirs.tokens.documents[document];
      greedy.add(timer.walk(constraint, {}, tokens, false), times);
      top_k.add(timer.walk(constraint, qwen_sampling(20), tokens, false), times);
      top_p.add(timer.walk(constraint, qwen_sampling(0), tokens, false), times);
    }
    if (index % kSchemasPerSlowWalk != 0) continue;
    std::vector<Token> tokens(kNoiseTokens);
    noise_top_p.add(timer.walk(constraint, qwen_sampling(0), tokens, true), theirs.tokens.noise);
  }
  if (greedy.ours.empty() || noise_top_p.ours.empty()) {
    fail(ErrorCode::BadInput, "{} has too few schemas that both sides accept",
         inputs.schemas.string());
  }

  const auto row = [&](const char* name, const char* title, const PairedTimes& times,
                       std::optional<double> fraction, std::optional<double> at_most) {
    const auto figure = [&](const std::vector<double>& samples) {
      return kMicrosecondsPerSecond *
             (fraction ? percentile(samples, *fraction) : mean_of(samples));
    };
    return BenchResult{.name = name,
                       .title = title,
                       .value = figure(times.ours),
                       .unit = "us",
                       .baseline = peer.name,
                       .baseline_value = figure(times.peers),
                       .target = {.at_most = at_most}};
  };
  return {row("constraint_greedy", "a constraint's mean for a token, greedy", greedy, {}, 0.1),
          row("constraint_top_k", "the same, top-k 20 and top-p", top_k, {}, 1),
          row("constraint_top_p", "the same, top-p alone", top_p, {}, {}),
          row("constraint_noise", "its p99 on noise, greedy", noise, 0.99, 3),
          row("constraint_noise_top_p", "its p99 on noise, top-p alone", noise_top_p, 0.99, {}),
          row("constraint_first_token", "a new schema's first token, median", first, 0.5, 5)};
}

BenchResults judge_constraints(const std::vector<SchemaCase>& cases) {
  double whole = 0;
  double invalid = 0;
  double let_through = 0;
  for (const SchemaCase& each : cases) try {
      const auto count = [&](const std::vector<std::string>& documents, bool strict) {
        const auto constraint = Constraint::json_schema(each.schema, {strict, false, each.name});
        constraint.check();
        return static_cast<std::size_t>(std::ranges::count_if(
            documents, [&](const std::string& text) { return constraint.matches(text); }));
      };
      whole += count(each.valid, false) == each.valid.size() ? 1 : 0;
      let_through += static_cast<double>(count(each.invalid, true));
      invalid += static_cast<double>(each.invalid.size());
    } catch (const Error&) {
      // A schema that is refused accepts nothing.
      continue;
    }
  BenchResults results{{.name = "constraint_coverage",
                        .title = "schemas that accept all their valid documents",
                        .value = whole,
                        .unit = "schemas",
                        .baseline = "all of them",
                        .baseline_value = static_cast<double>(cases.size()),
                        .target = {.at_least = 0.95}}};
  if (invalid == 0) return results;
  results.push_back({.name = "constraint_leaks",
                     .title = "invalid documents that a strict schema accepts",
                     .value = let_through,
                     .unit = "documents",
                     .baseline = "those tried",
                     .baseline_value = invalid,
                     .target = {.at_most = 0}});
  return results;
}

/// What a model writes that goes on with `document` in its usual tokens, after any that are forced.
std::vector<Token> tokens_written(const Tokenizer& tokenizer, const Constraint& constraint,
                                  std::string_view document) {
  ReplyConstraint text({.constraint = constraint}, tokenizer, kBenchVocabulary);
  std::vector<Token> written;
  while (!document.empty()) {
    std::vector<Token> next;
    if (const std::optional<Token> forced = text.forced_token()) {
      next.push_back(*forced);
    } else {
      // Whole characters, of which a token may hold a part.
      std::string bytes;
      for (const Token token : tokenizer.encode(document, {false, false})) {
        next.push_back(token);
        bytes += tokenizer.bytes_of(token);
        if (find_invalid_utf8(bytes) == std::string::npos) break;
      }
    }
    for (const Token token : next) {
      text.accept(token);
      written.push_back(token);
      document.remove_prefix(tokenizer.bytes_of(token).size());
    }
  }
  return written;
}

// The fake really waits, so its jobs take a thousandth of the time that is reported.
BenchResult model_forced_tokens(const Tokenizer& tokenizer, Token end_id,
                                const std::vector<UsableSchema>& usable) {
  constexpr double kScale = 1000;
  const TemporaryFolder folder("calrt-bench");
  const Calbin package = build_language_package(
      folder.path(),
      {.vocabulary = kBenchVocabulary, .context_length = 40'960, .prefill_chunk = 128});
  BenchResult result{.name = "constraint_modelled",
                     .title = "modelled time for the documents, job_ms=20, prefill_ms=25",
                     .unit = "s",
                     .baseline = "the same tokens, unconstrained",
                     .target = {.at_most = 0.9}};
  const std::vector<Token> prompt = make_prompt(16, tokenizer.size());
  for (const UsableSchema& schema : usable) {
    for (const std::string& document : schema.documents) {
      const std::vector<Token> tokens = tokens_written(tokenizer, schema.constraint, document);
      FakeOptions fake{
          .script = {{prompt, tokens}}, .job_ms = 20 / kScale, .prefill_ms = 25 / kScale};
      fake.script[0].reply.push_back(end_id);
      const auto device = std::make_shared<FakeDevice>(fake);
      Executor executor(package, device);
      const auto seconds_with = [&](const std::optional<Constraint>& constraint) {
        const auto before = device->busy_time();
        const GenerationRequest request{
            .prompt = prompt, .end_ids = {end_id}, .constraint = constraint};
        if (Generator(executor, tokenizer).generate(request).tokens != tokens) {
          fail(ErrorCode::Internal, "the tokens of {} have changed", quote(document));
        }
        return kScale * to_seconds(device->busy_time() - before);
      };
      result.value += seconds_with(schema.constraint);
      result.baseline_value += seconds_with(std::nullopt);
    }
  }
  return result;
}

}  // namespace

BenchResults constraint_suite(const SuiteInputs& inputs) {
  Constraint::any_json().check();  // Says so if the build has no XGrammar.
  const std::vector<SchemaCase> cases = read_schema_cases(inputs.schemas);
  const Tokenizer tokenizer = Tokenizer::load(inputs.chat_model);
  const std::optional<Token> end_id = tokenizer.find("<|im_end|>");
  if (!end_id || tokenizer.size() > kBenchVocabulary) {
    fail(ErrorCode::BadInput, "{} needs an <|im_end|> and at most {} tokens, as Qwen3's has",
         inputs.chat_model.string(), kBenchVocabulary);
  }
  std::vector<UsableSchema> usable;
  BenchResults results = time_constraints(inputs, tokenizer, *end_id, cases, usable);
  for (BenchResult& result : judge_constraints(cases)) results.push_back(std::move(result));
  results.push_back(model_forced_tokens(tokenizer, *end_id, usable));
  return results;
}

}  // namespace calrt::tools
