#include "conformance/language_model.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "conformance/check.h"
#include "memory/footprint.h"

namespace calrt::conformance {
namespace {

constexpr std::uint32_t kPromptTokens = 5;

double spread_of(const Logits& logits) {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  for (const double logit : logits) {
    if (!std::isfinite(logit)) continue;
    low = std::min(low, logit);
    high = std::max(high, logit);
  }
  return std::max(high - low, 0.0);
}

float logit_at(const std::byte* bytes, DataType type) {
  std::uint32_t word = 0;
  std::memcpy(&word, bytes, element_size(type));
  return std::bit_cast<float>(type == DataType::Bf16 ? word << 16 : word);
}

}  // namespace

Tokens slice(const Tokens& tokens, std::size_t begin, std::size_t end) {
  return {tokens.data() + begin, tokens.data() + end};
}

LanguageModel::LanguageModel(Session& session) : session_(session) {
  const auto& graphs = session.package().language_graphs;
  skip_unless(!graphs.empty(), "the package is no language model");
  decode_ = static_cast<GraphId>(graphs.size() - 1);
  const LanguageContract& prefill = contract(kPrefill);
  skip_unless(prefill.logits_output && contract(decode_).logits_output,
              "the package's graphs give no logits");
  skip_unless(prefill.logits.vocabulary >= kMinVocabulary, "the vocabulary is too small");
  chunk_ = std::min(prefill.max_tokens, prefill.context_length);
  context_ = session.capabilities().keeps_kv ? prefill.context_length : chunk_;
}

const LanguageContract& LanguageModel::contract(GraphId graph) const {
  return session_.package().language_graphs[graph].contract;
}

std::uint32_t LanguageModel::kv_rows() const {
  return static_cast<std::uint32_t>(
      std::min(contract(kPrefill).rows.size(), contract(decode_).rows.size()));
}

bool LanguageModel::prefills_can_overlap() const {
  const Submodel& prefill =
      *session_.package().calbin.find_submodel(session_.graphs()[kPrefill].name);
  return !Footprint(prefill, Slot::Ping).overlaps(Footprint(prefill, Slot::Pong));
}

Tokens LanguageModel::text(std::uint32_t length, std::uint32_t seed) const {
  skip_unless(length <= context_, "the context is too short");
  Tokens tokens;
  for (std::uint32_t i = 0; i < length; ++i) {
    tokens.push_back((seed + i * (2654435761U + seed)) % contract(kPrefill).logits.vocabulary);
  }
  return tokens;
}

Tokens LanguageModel::prompt(std::uint32_t seed) const {
  return text(std::min(kPromptTokens, chunk_), seed);
}

void LanguageModel::write_words(const LanguageJob& job, std::uint32_t input, std::uint32_t first,
                                const Tokens& words) {
  const GraphDescription& graph = session_.graphs()[job.graph];
  const Tensor& tensor = graph.inputs[input];
  const std::size_t width = element_size(tensor.type);
  Bytes bytes(words.size() * width);
  for (std::size_t i = 0; i < words.size(); ++i) {
    std::memcpy(&bytes[i * width], &words[i], sizeof(Token));
  }
  session_.device().write(address_of(graph, tensor, job.slot, first * width), bytes);
}

LanguageJob LanguageModel::submit(GraphId graph, Slot slot, std::vector<RowTokens> rows) {
  const LanguageContract& roles = contract(graph);
  LanguageJob job{graph, slot, std::move(rows)};
  job.is_decode = roles.phase == GraphPhase::Decode ||
                  (roles.phase == GraphPhase::Both && job.rows[0].tokens.size() == 1);
  std::vector<CsrValue> csrs;
  for (std::size_t part = 0; part < job.rows.size(); ++part) {
    const RowTokens& work = job.rows[part];
    const auto count = static_cast<std::uint32_t>(work.tokens.size());
    const std::uint32_t word = job.is_decode ? work.row : 0;
    Tokens positions(count);
    std::iota(positions.begin(), positions.end(), work.past);
    write_words(job, roles.tokens_input, word, work.tokens);
    write_words(job, roles.positions_input, word, positions);
    if (roles.sampling) write_words(job, roles.sampling->temperature_input, word, {0});
    // A NaN here keeps an earlier job's logits from passing for this one's.
    session_.device().write(logits_address(job, part),
                            Bytes(element_size(roles.logits.type), std::byte{0xFF}));
    csrs.push_back({roles.rows[work.row].new_tokens, count});
    csrs.push_back({roles.rows[work.row].total_tokens, work.past + count});
  }
  job.id = session_.submit(graph, slot, csrs);
  return job;
}

LanguageJob LanguageModel::run(GraphId graph, Slot slot, std::vector<RowTokens> rows) {
  LanguageJob job = submit(graph, slot, std::move(rows));
  session_.wait(job.id);
  return job;
}

DeviceAddress LanguageModel::logits_address(const LanguageJob& job, std::size_t part,
                                            std::optional<std::uint32_t> count) const {
  const GraphDescription& graph = session_.graphs()[job.graph];
  const LanguageContract& roles = contract(job.graph);
  const RowTokens& work = job.rows[part];
  const auto all = static_cast<std::uint32_t>(work.tokens.size());
  const std::uint32_t row = job.is_decode ? roles.logits.decode_row(work.row)
                                          : roles.logits.prefill_row(count.value_or(all));
  return address_of(graph, graph.outputs[*roles.logits_output], job.slot,
                    roles.logits.offset_of(row, 0));
}

Logits LanguageModel::logits(const LanguageJob& job, std::size_t part,
                             std::optional<std::uint32_t> count) {
  // Read without a stride, so that a fault in strides fails only the checks that are about them.
  const LogitsLayout& layout = contract(job.graph).logits;
  const Bytes bytes =
      session_.read(logits_address(job, part, count),
                    layout.offset_of(0, layout.vocabulary - 1) + element_size(layout.type));
  Logits logits(layout.vocabulary);
  for (std::uint32_t token = 0; token < layout.vocabulary; ++token) {
    logits[token] = logit_at(&bytes[layout.offset_of(0, token)], layout.type);
    expect(!std::isnan(logits[token]), "job {} on {} left logit {} of KV row {} unwritten or NaN",
           job.id, to_string(job.slot), token, job.rows[part].row);
  }
  return logits;
}

Logits LanguageModel::feed(const RowTokens& work, std::optional<std::uint32_t> step) {
  LanguageJob job;
  for (std::uint32_t done = 0; done < work.tokens.size(); done += step.value_or(chunk_)) {
    const auto end = std::min<std::size_t>(done + step.value_or(chunk_), work.tokens.size());
    job = run(kPrefill, Slot::Ping, {{work.row, work.past + done, slice(work.tokens, done, end)}});
  }
  return logits(job);
}

Logits LanguageModel::alone(const Tokens& tokens) {
  session_.device().reset_row(0);
  return feed({.tokens = tokens});
}

void LanguageModel::expect_same(const Logits& actual, const Logits& expected,
                                std::string_view what) const {
  const double allowed =
      session_.options().tolerance * std::min(spread_of(actual), spread_of(expected));
  for (std::size_t token = 0; token < expected.size(); ++token) {
    if (actual[token] == expected[token]) continue;
    expect(std::abs(double{actual[token]} - expected[token]) <= allowed,
           "{}: logit {} is {}, not {} within {:.3g}", what, token, actual[token], expected[token],
           allowed);
  }
}

}  // namespace calrt::conformance
