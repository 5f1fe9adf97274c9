#include "calls/call_text.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt {
namespace {

/// Enough to see which token differs in a short prompt.
constexpr std::size_t kWordsShown = 16;

std::string place(DeviceAddress where) {
  return fmt::format("{}:{:#x}", where.chip, where.address);
}

std::string chips(const ChipMask& mask) {
  const std::vector<std::uint32_t> numbers = chips_of(mask);
  return format_shape(std::vector<std::uint64_t>(numbers.begin(), numbers.end()));
}

std::string content(std::span<const std::byte> bytes) {
  return fmt::format("size {} hash {:016x}", bytes.size(), XXH3_64bits(bytes.data(), bytes.size()));
}

std::string tensor_line(std::string_view kind, const Tensor& tensor) {
  return fmt::format("\n{} {} shape {} type {} at {:#x} {:#x} size {}", kind, tensor.name,
                     format_shape(tensor.shape), to_string(tensor.type), tensor.addresses[0],
                     tensor.addresses[1], tensor.byte_size);
}

std::string language_lines(const LanguageContract& contract) {
  constexpr std::array kPhases{"prefill", "decode", "both"};
  const LogitsLayout& logits = contract.logits;
  std::string text = fmt::format(
      "\nlanguage {} tokens {} positions {} max_tokens {} context {} rewindable {} vocabulary {}",
      kPhases.at(static_cast<std::size_t>(contract.phase)), contract.tokens_input,
      contract.positions_input, contract.max_tokens, contract.context_length, contract.rewindable,
      logits.vocabulary);
  if (contract.logits_output) {
    text += fmt::format(
        "\nlogits {} type {} tiled {} row_per_token {} width {} rows {} rows_per_sequence {}",
        *contract.logits_output, to_string(logits.type), logits.tiled, logits.row_per_token,
        logits.width, logits.rows, logits.rows_per_sequence);
  }
  if (contract.sampling) {
    text += fmt::format("\nsampling temperature {} token {}", contract.sampling->temperature_input,
                        contract.sampling->token_output);
  }
  for (const RowCsrs& row : contract.rows) {
    text += fmt::format("\nrow {:#x} {:#x}", row.new_tokens, row.total_tokens);
  }
  return text;
}

std::string arguments(const AttachCall& package) {
  std::string text = " chips " + chips(package.chips);
  for (const AddressRange& range : package.reservations) {
    text += fmt::format("\nreservation {:#x} size {}", range.address, range.size);
  }
  for (const WeightRange& weights : package.weights) {
    text += fmt::format("\nweights {:#x} size {} chips {}", weights.range.address,
                        weights.range.size, chips(weights.chips));
  }
  return text;
}

std::string arguments(const LoadCall& graph) {
  std::string text =
      fmt::format(" {} chips {} tensor_chip {}", graph.name, chips(graph.chips), graph.tensor_chip);
  for (const Tensor& tensor : graph.inputs) text += tensor_line("input", tensor);
  for (const Tensor& tensor : graph.outputs) text += tensor_line("output", tensor);
  for (const Csr& csr : graph.csrs) text += fmt::format("\ncsr {} {:#x}", csr.name, csr.offset);
  for (const LoadedProgram& loaded : graph.programs) {
    text += fmt::format("\nprogram {} chips {} {}", loaded.program.file,
                        chips(loaded.program.chips), content(loaded.bytes));
  }
  return graph.language ? text + language_lines(*graph.language) : text;
}

std::string arguments(const WriteCall& call) { return " " + place(call.to); }

std::string arguments(const ReadCall& call) {
  const std::string text = fmt::format(" {} size {}", place(call.from), call.size);
  if (call.stride.is_contiguous()) return text;
  return fmt::format("{} run {} step {}", text, call.stride.run, call.stride.step);
}

std::string arguments(const CopyCall& call) {
  return fmt::format(" {} to {} size {}", place(call.from), place(call.to), call.size);
}

std::string arguments(SubmitCall call) {
  // Neither the order nor a register set to 0 makes a difference to a device.
  std::ranges::sort(call.csrs, {}, &CsrValue::offset);
  std::string text = fmt::format(" graph {} {}", call.graph, to_string(call.slot));
  for (const CsrValue& csr : call.csrs) {
    if (csr.value != 0) text += fmt::format(" {:#x}={}", csr.offset, csr.value);
  }
  return text;
}

std::string arguments(const WaitCall& call) { return fmt::format(" job {}", call.job); }
std::string arguments(const ResetRowCall& call) { return fmt::format(" {}", call.row); }
std::string arguments(const ResetCall& /*call*/) { return {}; }

}  // namespace

std::string call_text(AnyCall call, std::span<const std::byte> written) {
  const auto spell = []<typename Call>(const Call* one) {
    return std::string(CallTraits<Call>::kName) + arguments(*one);
  };
  std::string text = std::visit(spell, call);
  if (!std::holds_alternative<const WriteCall*>(call)) return text;
  text += fmt::format(" {} words", content(written));
  std::uint32_t word = 0;
  for (std::size_t i = 0; i < std::min(written.size() / sizeof(word), kWordsShown); ++i) {
    std::memcpy(&word, &written[i * sizeof(word)], sizeof(word));
    text += fmt::format(" {}", word);
  }
  return text;
}

}  // namespace calrt
