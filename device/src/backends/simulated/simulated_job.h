#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "calrt/device_io.h"

namespace calrt {

/// What a language job does to one KV row.
struct RowWork {
  std::uint32_t row = 0;
  /// The row's tokens that stay; the new ones follow them. It is 0 for an empty row and lower than
  /// the row's length in a rewind, so a device needs no other notice of either.
  std::uint32_t past = 0;
  std::span<const Token> tokens;             ///< At least one, each below the vocabulary.
  std::span<const std::uint32_t> positions;  ///< As the host gave them.
  float temperature = 0;                     ///< Where the graph samples on the device.
};

/// A job that has passed every check.
struct SimulatedJob {
  JobId id = 0;
  GraphId graph_id = 0;
  const GraphDescription* graph = nullptr;
  Slot slot = Slot::Ping;
  std::vector<CsrValue> csrs;

  /// The rest is empty unless the graph has a language contract.
  bool is_decode = false;
  std::vector<RowWork> rows;  ///< The active ones, in rising order. A prefill job has one.
  std::vector<Token> tokens;  ///< What `rows` point into.
  std::vector<std::uint32_t> positions;

  /// Where a row's data starts in the token, position, temperature and sampled-token tensors.
  std::uint32_t word_of(const RowWork& work) const { return is_decode ? work.row : 0; }

  /// The row of the logits tensor for what follows `work.tokens[index]`, if the graph gives one.
  std::optional<std::uint32_t> logits_row(const RowWork& work, std::size_t index) const {
    const LanguageContract& contract = *graph->language;
    if (!contract.logits_output) return std::nullopt;
    if (is_decode) return contract.logits.decode_row(work.row);
    if (!contract.logits.row_per_token && index + 1 < work.tokens.size()) return std::nullopt;
    return contract.logits.prefill_row(static_cast<std::uint32_t>(index + 1));
  }

  DeviceAddress address_of(const Tensor& tensor) const {
    return {graph->tensor_chip, tensor.range(slot).address};
  }
};

}  // namespace calrt
