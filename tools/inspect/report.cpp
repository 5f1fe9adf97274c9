#include "inspect/report.h"

#include <algorithm>
#include <limits>
#include <map>
#include <span>

#include <fmt/core.h>

#include "support/checked.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kShownRows = 8;
constexpr std::size_t kShownFindingsPerCode = 3;

std::vector<Row> cut_short(std::vector<Row> rows, std::size_t shown) {
  if (rows.size() > shown) {
    const std::size_t omitted = rows.size() - shown + 1;
    rows.resize(shown);
    rows.back() = {fmt::format("and {} more; --all lists them", omitted)};
  }
  return rows;
}

/// The parts that are not empty, with commas between them.
std::string phrase(std::vector<std::string> parts) {
  std::erase(parts, "");
  return join(parts);
}

std::string if_stated(std::string_view name, const std::string& value) {
  return value.empty() ? "" : fmt::format("{} {}", name, value);
}

std::string if_stated(std::string_view name, std::uint64_t value) {
  return value == 0 ? "" : fmt::format("{} {}", name, value);
}

std::vector<Row> model_rows(const Calbin& package) {
  const std::uint64_t required = package.device_memory_required_mb;
  return {
      {phrase({package.architecture, if_stated("type", package.type),
               if_stated("target", join(package.targets, "+")),
               if_stated("compiler", package.compiler_version), format_chips(package.chips())})},
      {phrase({fmt::format("max_seq_len {}, n_batch {}", package.max_sequence_length,
                           package.batch_size),
               if_stated("n_layer", package.layer_count), if_stated("n_head", package.head_count),
               if_stated("n_dim", package.dimension),
               required == 0 ? "" : fmt::format("asks for {} MB (not enforced)", required)})}};
}

std::string logits_phrase(const LanguageContract& contract) {
  const LogitsLayout& layout = contract.logits;
  const bool logits = contract.logits_output.has_value();
  return phrase(
      {logits ? fmt::format("{} {} logits", layout.tiled ? "tiled" : "flat", to_string(layout.type))
              : "no logits",
       logits && layout.width > layout.vocabulary ? if_stated("width", layout.width) : "",
       logits && layout.row_per_token && contract.phase != GraphPhase::Decode ? "a row per token"
                                                                              : "",
       contract.sampling ? "samples on the device" : ""});
}

void write_plan(Page& page, const Inspection& inspection) {
  if (!inspection.plan) {
    const bool is_other_kind =
        std::ranges::count(inspection.findings, "not_a_language_model", &Finding::code) > 0;
    page.table("Plan", {{is_other_kind ? "none: this is no language model"
                                       : "none: the package breaks the language-model contract"}});
    return;
  }
  const ModelPlan& plan = *inspection.plan;
  page.table("Plan",
             {{phrase({plan.vocabulary_size ? if_stated("vocabulary", *plan.vocabulary_size)
                                            : "vocabulary unknown (state it with --vocab N)",
                       if_stated("context", plan.maximum_sequence_length),
                       count_of(plan.kv_rows, "KV row"),
                       plan.decode.contract.rewindable ? "rewindable" : ""})},
              {phrase({plan.is_decode_only() ? "decode-only" : "",
                       count_of(plan.prefill_chunk, "prompt token") + " a job",
                       plan.jobs_can_overlap ? "jobs can overlap" : "jobs cannot overlap"})}});
  std::vector<Row> graphs;
  for (const GraphPlan* graph : {&plan.prefill, &plan.decode}) {
    if (graph == &plan.prefill && plan.is_decode_only()) continue;
    graphs.push_back({graph == &plan.prefill ? "prefill" : "decode", graph->model,
                      fmt::format("{}; {}", logits_phrase(graph->contract), graph->reason)});
  }
  page.table("", graphs);
}

std::vector<Row> reservation_rows(const Calbin& package) {
  std::vector<Row> rows;
  for (const Reservation& reservation : package.reservations) {
    rows.push_back({std::string(to_string(reservation.kind)), format_bytes(reservation.range.size),
                    "at " + format_address(reservation.range.address)});
  }
  return rows.empty() ? std::vector<Row>{{"nothing"}} : rows;
}

/// A row for each file; --memory shows the pieces.
std::vector<Row> weight_rows(const Calbin& package) {
  constexpr std::uint64_t kMost = std::numeric_limits<std::uint64_t>::max();
  struct Total {
    std::uint64_t bytes = 0;
    std::uint64_t pieces = 0;
    std::uint64_t lowest_address = kMost;
    ChipMask chips;
  };
  std::map<std::string, Total> files;
  for (const WeightPiece& piece : package.weights) {
    Total& total = files[piece.file];
    total = {checked_add(total.bytes, piece.range.size).value_or(kMost), total.pieces + 1,
             std::min(total.lowest_address, piece.range.address), total.chips | piece.chips};
  }
  std::vector<Row> rows;
  for (const auto& [file, total] : files) {
    rows.push_back({file, format_bytes(total.bytes),
                    (total.pieces == 1 ? "at " : count_of(total.pieces, "piece") + " from ") +
                        format_address(total.lowest_address),
                    format_chips(total.chips)});
  }
  return rows.empty() ? std::vector<Row>{{"none"}} : rows;
}

std::vector<Row> tensor_rows(const Inspection& inspection, const Submodel& graph,
                             std::string_view direction, std::span<const Tensor> tensors) {
  std::vector<Row> rows;
  for (const Tensor& tensor : tensors) {
    const auto [ping, pong] = tensor.addresses;
    rows.push_back({std::string(direction), tensor.name,
                    fmt::format("{} {}", tensor.type_name, format_shape(tensor.shape)),
                    format_bytes(tensor.byte_size), "ping " + format_address(ping),
                    ping == pong ? "pong the same" : "pong " + format_address(pong),
                    std::string(inspection.role_of(graph, tensor))});
  }
  return rows;
}

/// How many of `csrs`, from the first on, are NAME[0], NAME[1] and so on at a steady step.
std::size_t csr_run_length(std::span<const Csr> csrs) {
  if (!csrs[0].name.ends_with("[0]")) return 1;
  const std::string_view stem(csrs[0].name.data(), csrs[0].name.size() - 3);
  std::size_t length = 1;
  while (length < csrs.size() && csrs[length].name == fmt::format("{}[{}]", stem, length) &&
         csrs[length].offset > csrs[length - 1].offset &&
         csrs[length].offset - csrs[length - 1].offset == csrs[1].offset - csrs[0].offset) {
    ++length;
  }
  return length;
}

std::vector<Row> csr_rows(const Submodel& graph) {
  std::vector<Csr> sorted = graph.csrs;
  std::ranges::stable_sort(sorted, {}, &Csr::offset);
  std::vector<Row> rows;
  for (std::span<const Csr> rest = sorted; !rest.empty();) {
    const std::size_t length = csr_run_length(rest);
    Row row{"csr", rest[0].name, fmt::format("at {:#x}", rest[0].offset)};
    if (length > 1) {
      row[1].insert(row[1].size() - 1, fmt::format("..{}", length - 1));
      row[2] += fmt::format(", {} apart", rest[1].offset - rest[0].offset);
    }
    rows.push_back(std::move(row));
    rest = rest.subspan(length);
  }
  return rows;
}

void write_graph(Page& page, const Inspection& inspection, const Submodel& graph,
                 std::size_t shown) {
  const auto programs = [&](ProgramKind kind, std::string_view noun) {
    const auto count = std::ranges::count(graph.programs, kind, &Program::kind);
    return count == 0 ? "" : count_of(count, noun);
  };
  page.line();
  page.table(
      "Graph",
      {{graph.name,
        phrase({graph.type, format_chips(graph.chips()), if_stated("units", join(graph.units, "+")),
                programs(ProgramKind::Image, "image"), programs(ProgramKind::Stream, "stream"),
                programs(ProgramKind::PreloadStream, "pld stream")})}});
  std::vector<Row> tensors = cut_short(tensor_rows(inspection, graph, "in", graph.inputs), shown);
  for (Row& row : cut_short(tensor_rows(inspection, graph, "out", graph.outputs), shown)) {
    tensors.push_back(std::move(row));
  }
  page.table("", tensors, "lllr");
  page.table("", cut_short(csr_rows(graph), shown));
}

}  // namespace

void write_report(Page& page, const Inspection& inspection, bool everything) {
  constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();
  const std::size_t shown = everything ? kAll : kShownRows;
  const Calbin& package = inspection.package;
  page.table("Model", model_rows(package));
  write_plan(page, inspection);
  page.table("Reserved", cut_short(reservation_rows(package), shown), "lr");
  page.table("Weights", cut_short(weight_rows(package), shown), "lr");

  std::size_t written = 0;
  for (const Submodel& graph : package.submodels) {
    const auto& plan = inspection.plan;
    const bool planned =
        plan && (graph.name == plan->prefill.model || graph.name == plan->decode.model);
    if (!planned && written >= shown) continue;
    write_graph(page, inspection, graph, shown);
    ++written;
  }
  if (const std::size_t omitted = package.submodels.size() - written; omitted > 0) {
    page.line();
    page.table("Graphs", {{fmt::format("and {} more; --all lists them", omitted)}});
  }
  page.line();
  write_grouped_findings(page, inspection, everything ? kAll : kShownFindingsPerCode);
}

}  // namespace calrt::tools
