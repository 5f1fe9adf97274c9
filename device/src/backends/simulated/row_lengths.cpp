#include "backends/simulated/row_lengths.h"

#include <algorithm>

#include "backends/simulated/refuse.h"

namespace calrt {
namespace {

void check_lengths(const GraphDescription& graph, std::uint32_t row, std::uint32_t count,
                   std::uint32_t total) {
  const LanguageContract& contract = *graph.language;
  const std::uint32_t most = contract.phase == GraphPhase::Decode ? 1 : contract.max_tokens;
  if (count > most) {
    refuse("a job on {}: cur_seq_len[{}] is {}, and the graph takes at most {} a row",
           quote(graph.name), row, count, count_of(most, "token"));
  }
  if (total < count) {
    refuse("a job on {}: past_kv_cur_seq_len[{}] is {}, but it must include the job's own {}",
           quote(graph.name), row, total, count_of(count, "token"));
  }
  if (total > contract.context_length) {
    refuse("a job on {}: KV row {} would hold {} tokens, beyond the context of {}",
           quote(graph.name), row, total, contract.context_length);
  }
}

}  // namespace

void RowLengths::provide(std::size_t count) { rows_.resize(std::max(rows_.size(), count)); }

void RowLengths::decode(const CheckedGraph& graph, const DeviceCapabilities& device,
                        SimulatedJob& job) const {
  const GraphDescription& description = graph.description();
  const LanguageContract& contract = *description.language;
  std::size_t tokens = 0;
  for (std::uint32_t row = 0; row < contract.rows.size(); ++row) {
    const std::uint32_t count = graph.register_at(contract.rows[row].new_tokens);
    if (count == 0) continue;
    const std::uint32_t total = graph.register_at(contract.rows[row].total_tokens);
    check_lengths(description, row, count, total);
    check_past(description, row, total - count,
               device.keeps_kv || (device.runs_ahead && total > count));
    job.rows.push_back({.row = row, .past = total - count});
    tokens += count;
  }
  if (job.rows.empty()) {
    refuse("a job on {} with no tokens: every cur_seq_len is 0", quote(description.name));
  }
  job.is_decode = contract.phase != GraphPhase::Prefill && tokens == job.rows.size();
  if (!job.is_decode && job.rows.size() > 1) {
    refuse("a job on {}: a prefill job serves one KV row, but rows {} and {} both have tokens",
           quote(description.name), job.rows[0].row, job.rows[1].row);
  }
  job.tokens.resize(tokens);
  job.positions.resize(tokens);
  const std::size_t each = tokens / job.rows.size();
  for (std::size_t i = 0; i < job.rows.size(); ++i) {
    job.rows[i].tokens = std::span(job.tokens).subspan(i * each, each);
    job.rows[i].positions = std::span(job.positions).subspan(i * each, each);
  }
}

void RowLengths::check_past(const GraphDescription& graph, std::uint32_t row, std::uint32_t past,
                            bool keeps_kv) const {
  if (rows_[row].lost) {
    refuse("a job on {}: KV row {} was part of a job that failed; call reset_row() first",
           quote(graph.name), row);
  }
  const std::uint32_t length = keeps_kv ? rows_[row].length : 0;
  if (past > length) {
    refuse("a job on {}: its CSRs give KV row {} a past of {}, but the row holds {}{}",
           quote(graph.name), row, count_of(past, "token"), length,
           keeps_kv ? "" : ", since this device keeps no KV between jobs");
  }
  if (past < length && !graph.language->rewindable) {
    refuse(
        "a job on {}: its CSRs rewind KV row {} from {} to {}, and the package is not rewindable; "
        "call reset_row() before a new sequence",
        quote(graph.name), row, count_of(length, "token"), past);
  }
}

void RowLengths::advance(const SimulatedJob& job) {
  for (const RowWork& work : job.rows) {
    rows_[work.row].length = work.past + static_cast<std::uint32_t>(work.tokens.size());
  }
}

void RowLengths::lose(const SimulatedJob& job) {
  for (const RowWork& work : job.rows) rows_[work.row].lost = true;
}

void RowLengths::reset(std::uint32_t row) {
  if (row >= rows_.size()) {
    refuse("to reset KV row {}: the loaded graphs have {}", row, count_of(rows_.size(), "row"));
  }
  rows_[row] = {};
}

}  // namespace calrt
