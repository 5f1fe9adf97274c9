#include "backends/simulated/contract_check.h"

#include <algorithm>

#include "backends/simulated/checked_graph.h"
#include "backends/simulated/refuse.h"

namespace calrt {
namespace {

class ContractCheck {
 public:
  explicit ContractCheck(const GraphDescription& graph)
      : graph_(graph),
        contract_(*graph.language),
        prefills_(contract_.phase != GraphPhase::Decode),
        decode_rows_(contract_.phase == GraphPhase::Prefill ? 1 : contract_.rows.size()) {}

  void run() const {
    check_limits();
    const std::uint64_t words =
        std::max<std::uint64_t>(decode_rows_, prefills_ ? contract_.max_tokens : 1);
    check_integers(role("token", graph_.inputs, contract_.tokens_input), words);
    check_integers(role("position", graph_.inputs, contract_.positions_input), words);
    require(contract_.tokens_input != contract_.positions_input,
            "one tensor has both its tokens and its positions");
    require(contract_.logits_output || contract_.sampling, "it gives neither logits nor tokens");
    if (contract_.logits_output) {
      check_logits(role("logits", graph_.outputs, *contract_.logits_output));
    }
    if (contract_.sampling) check_sampling(*contract_.sampling);
  }

 private:
  void require(bool holds, std::string_view problem) const {
    if (!holds) refuse("the graph {}: {}", quote(graph_.name), problem);
  }

  void require_range(std::string_view what, std::uint64_t value, std::uint64_t max) const {
    require(value >= 1 && value <= max,
            fmt::format("its {} is {}, and must be from 1 to {}", what, value, max));
  }

  void require_bytes(const Tensor& tensor, std::uint64_t needed) const {
    require(tensor.byte_size >= needed,
            fmt::format("its jobs need {} bytes of the tensor {}, which has {}", needed,
                        quote(tensor.name), tensor.byte_size));
  }

  const Tensor& role(std::string_view name, const std::vector<Tensor>& tensors,
                     std::uint32_t index) const {
    require(index < tensors.size(), fmt::format("its {} tensor does not exist", name));
    return tensors[index];
  }

  void check_limits() const {
    require(contract_.phase <= GraphPhase::Both, "its phase is unknown");
    require_range("number of KV rows", contract_.rows.size(), kMaxSimulatedKvRows);
    require_range("number of tokens a job", contract_.max_tokens, kMaxJobTokens);
    require_range("context length", contract_.context_length, UINT32_MAX);
    require_range("vocabulary", contract_.logits.vocabulary, kMaxVocabulary);
  }

  void check_integers(const Tensor& tensor, std::uint64_t count) const {
    const DataType type = tensor.type;
    require(type == DataType::I32 || type == DataType::U32 || type == DataType::TokenId ||
                type == DataType::I64 || type == DataType::U64,
            fmt::format("the tensor {} must hold 32 or 64-bit integers", quote(tensor.name)));
    require_bytes(tensor, count * element_size(type));
  }

  void check_logits(const Tensor& tensor) const {
    const LogitsLayout& layout = contract_.logits;
    require(layout.type == DataType::Bf16 || layout.type == DataType::F32,
            "its logits must be bf16 or f32");
    require_range("logits width", layout.width, kMaxVocabulary);
    require(layout.vocabulary <= layout.width, "its vocabulary is wider than its logits");
    const std::uint64_t row_bytes = layout.width * element_size(layout.type);
    require(!layout.tiled || row_bytes % kTileRowBytes == 0, "its logits are not whole tiles wide");

    require(decode_rows_ == 1 || layout.rows_per_sequence > 0, "its KV rows share a logits row");
    const std::uint64_t rows =
        std::max<std::uint64_t>((decode_rows_ - 1) * layout.rows_per_sequence + 1,
                                prefills_ && layout.row_per_token ? contract_.max_tokens : 1);
    require(rows <= layout.rows,
            fmt::format("its jobs need {} rows of logits, and it has {}", rows, layout.rows));
    const std::uint64_t block = layout.tiled ? kTileRows : 1;
    require_bytes(tensor, (rows + block - 1) / block * block * row_bytes);
  }

  void check_sampling(const DeviceSampling& sampling) const {
    require_bytes(role("temperature", graph_.inputs, sampling.temperature_input),
                  decode_rows_ * sizeof(float));
    check_integers(role("sampled-token", graph_.outputs, sampling.token_output), decode_rows_);
    require(contract_.logits_output != sampling.token_output,
            "one tensor has both its logits and its sampled tokens");
  }

  const GraphDescription& graph_;
  const LanguageContract& contract_;
  bool prefills_;
  std::uint64_t decode_rows_;  ///< The most KV rows in one job.
};

}  // namespace

void check_language_contract(const GraphDescription& graph) { ContractCheck(graph).run(); }

}  // namespace calrt
