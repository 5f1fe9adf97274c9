#include "executor/job_draft.h"

#include <bit>
#include <cstring>

namespace calrt {

void JobDraft::Words::begin(const Tensor& input, std::uint32_t first, std::uint32_t count) {
  tensor = &input;
  word_size = element_size(input.type);
  first_word = first;
  bytes.assign(count * word_size, std::byte{});
}

void JobDraft::Words::put(std::uint32_t word, std::uint64_t value) {
  const std::size_t offset = (word - first_word) * word_size;
  if (offset >= bytes.size()) bytes.resize(offset + word_size);
  std::memcpy(&bytes[offset], &value, word_size);
}

void JobDraft::begin(const Submodel& graph, const LanguageContract& contract,
                     std::uint32_t first_word, std::uint32_t words) {
  graph_ = &graph;
  contract_ = &contract;
  tokens_.begin(graph.inputs[contract.tokens_input], first_word, words);
  positions_.begin(graph.inputs[contract.positions_input], first_word, words);
  if (contract.sampling) {
    temperatures_.begin(graph.inputs[contract.sampling->temperature_input], first_word, 1);
  }
  csrs_.clear();
}

void JobDraft::put(std::uint32_t word, Token token, std::uint32_t position) {
  tokens_.put(word, token);
  positions_.put(word, position);
}

void JobDraft::put_temperature(std::uint32_t word, float temperature) {
  if (contract_->sampling) temperatures_.put(word, std::bit_cast<std::uint32_t>(temperature));
}

void JobDraft::put_row(std::uint32_t kv_row, std::uint32_t past_length, std::uint32_t new_tokens) {
  const RowCsrs& row = contract_->rows[kv_row];
  csrs_.push_back({row.new_tokens, new_tokens});
  csrs_.push_back({row.total_tokens, past_length + new_tokens});
}

Job JobDraft::submit(Runtime& runtime) const {
  if (!contract_->sampling) {
    return runtime.submit(graph_->name, {tokens_.as_input(), positions_.as_input()}, csrs_);
  }
  return runtime.submit(
      graph_->name, {tokens_.as_input(), positions_.as_input(), temperatures_.as_input()}, csrs_);
}

}  // namespace calrt
