#include "plan/logits_output.h"

#include <limits>

#include <fmt/format.h>

#include "support/checked.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint64_t kMaxLogitsRows = std::numeric_limits<std::uint32_t>::max();

bool is_logits_type(DataType type) { return type == DataType::Bf16 || type == DataType::F32; }

bool is_plain_words(const Tensor& tensor) {
  return tensor.type == DataType::U32 && tensor.shape.size() == 1;
}

std::optional<DataType> true_type(const Tensor& tensor, const FindingPlace& place,
                                  const Settings& settings, PlanFindings& findings) {
  if (is_logits_type(tensor.type)) {
    if (settings.logits_type.value_or(tensor.type) != tensor.type) {
      findings.add(
          Severity::Warning, "logits_type_ignored", place,
          fmt::format("{} is declared {}, so the stated type {} is ignored", quote(tensor.name),
                      to_string(tensor.type), to_string(*settings.logits_type)),
          "state a logits type only for an untyped output");
    }
    return tensor.type;
  }
  const bool has_stated_type = settings.logits_type && tensor.type == DataType::Unknown;
  const DataType type = settings.logits_type.value_or(DataType::Bf16);
  if ((is_plain_words(tensor) || has_stated_type) && is_logits_type(type)) return type;
  findings.error(
      "wrong_logits_type", place,
      fmt::format("the logits output {} has type {}", quote(tensor.name), quote(tensor.type_name)),
      "compile it as bf16 or f32, or name another as \"logits_output\" in calrt.json");
  return std::nullopt;
}

/// A typed output's size, in numbers that may still be too large.
struct LogitsExtent {
  std::optional<std::uint64_t> rows = 1;
  std::optional<std::uint64_t> width;
  std::uint64_t rows_per_sequence = 1;
};

LogitsExtent extent_of(const std::vector<std::uint64_t>& shape, DataType type) {
  switch (shape.size()) {
    case 1:
      return {1, shape[0]};
    case 2:
      return {shape[0], shape[1]};
    case 3:
      return {checked_multiply(shape[0], shape[1]), shape[2], shape[1]};
    case 4:
      return {checked_multiply(shape[0], kTileRows),
              checked_multiply(shape[1], kTileRowBytes / element_size(type))};
    default:
      return {};
  }
}

bool apply_extent(LogitsOutput& output, PlanFindings& findings) {
  const Tensor& tensor = output.tensor;
  const LogitsExtent extent = extent_of(tensor.shape, output.layout.type);
  const std::uint64_t rows = extent.rows.value_or(0);
  const std::uint64_t width = extent.width.value_or(0);
  if (rows == 0 || rows > kMaxLogitsRows || width == 0 || width > kMaxVocabulary) {
    findings.error("wrong_logits_shape", output.place,
                   fmt::format("the logits output {} has shape {}", quote(tensor.name),
                               format_shape(tensor.shape)),
                   fmt::format("compile it flat as [B,S,V] or tiled with rank 4, with 1 to {} "
                               "columns",
                               kMaxVocabulary));
    return false;
  }
  const std::uint64_t needed = rows * width * element_size(output.layout.type);
  if (needed > tensor.byte_size) {
    findings.error(
        "logits_too_small", output.place,
        fmt::format("{} of {} logits need {} bytes, and {} has {}", count_of(rows, "row"), width,
                    needed, quote(tensor.name), tensor.byte_size),
        "correct its shape, type or size");
    return false;
  }
  output.layout.rows = static_cast<std::uint32_t>(rows);
  output.layout.width = static_cast<std::uint32_t>(width);
  output.layout.rows_per_sequence = static_cast<std::uint32_t>(extent.rows_per_sequence);
  output.prefill_rows =
      tensor.shape.size() == 3 ? output.layout.rows_per_sequence : output.layout.rows;
  return true;
}

}  // namespace

std::optional<LogitsOutput> read_logits_output(const Calbin& package, const Submodel& graph,
                                               const Tensor& declared, GraphPhase phase,
                                               const Settings& settings, PlanFindings& findings) {
  LogitsOutput output{declared, {graph.manifest(), declared.line}};
  Tensor& tensor = output.tensor;
  const TensorView view = view_of(package, graph, declared);
  if (view.offset != 0) {
    findings.error("wrong_logits_shape", output.place,
                   fmt::format("the view of the logits output {} starts at byte {}",
                               quote(tensor.name), view.offset),
                   "logits are read from the output's start, so give the view no offset");
    return std::nullopt;
  }
  if (view.type != tensor.type) tensor.type_name = to_string(view.type);
  tensor.type = view.type;
  tensor.shape = view.shape;
  const auto type = true_type(tensor, output.place, settings, findings);
  if (!type) return std::nullopt;
  const bool prefills = phase != GraphPhase::Decode;
  output.layout.type = *type;
  output.layout.tiled = tensor.shape.size() == 4;
  output.layout.row_per_token =
      output.layout.tiled || (prefills && settings.row_per_token.value_or(false));
  if (is_plain_words(tensor)) return output;
  if (!apply_extent(output, findings)) return std::nullopt;

  if (prefills && !output.layout.tiled && output.prefill_rows > 1 && !settings.row_per_token) {
    findings.add(Severity::Warning, "ambiguous_logits_rows", output.place,
                 fmt::format("{} has {} rows, and the first is taken for the last token's logits",
                             quote(tensor.name), output.prefill_rows),
                 "say whether there is a row for each token with \"row_per_token\" in calrt.json");
  }
  return output;
}

void fit_vocabulary(LogitsOutput& output, std::uint32_t vocabulary, PlanFindings& findings) {
  LogitsLayout& layout = output.layout;
  const std::uint64_t columns =
      output.is_untyped() ? output.tensor.byte_size / element_size(layout.type) : layout.width;
  if (vocabulary > columns) {
    findings.error("vocabulary_too_large", output.place,
                   fmt::format("the vocabulary is {}, and {} has room for {} {} logits", vocabulary,
                               quote(output.tensor.name), columns, to_string(layout.type)),
                   "state the model's true vocabulary and logits type");
    return;
  }
  layout.vocabulary = vocabulary;
  if (!output.is_untyped()) return;
  layout.width = vocabulary;
  layout.rows = static_cast<std::uint32_t>(std::min(columns / vocabulary, kMaxLogitsRows));
  output.prefill_rows = layout.rows;
}

}  // namespace calrt
