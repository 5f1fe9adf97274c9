#include "inspect/report_rows.h"

#include <algorithm>
#include <limits>
#include <map>
#include <span>
#include <tuple>

#include <fmt/format.h>

#include "support/checked.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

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

std::string view_phrase(const TensorView& view) {
  return fmt::format("{} {}{}", to_string(view.type), format_shape(view.shape),
                     view.offset == 0 ? "" : fmt::format(" from byte {}", view.offset));
}

std::string image_phrase(const ImageFile& image) {
  if (!image.stand_in.empty()) return fmt::format("a stand-in with no code ({})", image.stand_in);
  if (!image.elf) return image.has_magic() ? "damaged: " + image.damage : "no ELF file";
  const ElfImage& elf = *image.elf;
  return phrase({"entry " + format_address(elf.entry),
                 fmt::format("ELF{} {}-endian", elf.bits, elf.big_endian ? "big" : "little"),
                 fmt::format("machine {}", elf.machine),
                 elf.sections ? "" : "sections not listed: the package has too many"});
}

}  // namespace

std::vector<Row> model_rows(const Inspection& inspection) {
  const Calbin& package = inspection.package;
  const bool language = is_language_model(inspection);
  const std::uint64_t required = package.device_memory_required_mb;
  const std::string asks =
      required == 0 ? "" : fmt::format("asks for {} MB (not enforced)", required);
  const std::string identity =
      phrase({package.architecture,
              language || package.type != "llm" ? if_stated("type", package.type) : "",
              if_stated("target", join(package.targets, "+")),
              if_stated("compiler", package.compiler_version), format_chips(package.chips())});
  if (!language) return {{phrase({identity, asks})}};
  return {
      {identity},
      {phrase({fmt::format("max_seq_len {}, n_batch {}", package.max_sequence_length,
                           package.batch_size),
               if_stated("n_layer", package.layer_count), if_stated("n_head", package.head_count),
               if_stated("n_dim", package.dimension), asks})}};
}

std::vector<Row> plan_rows(const Inspection& inspection) {
  if (!is_language_model(inspection)) return {};
  if (!inspection.plan) return {{"none: the package breaks the language-model contract"}};
  const ModelPlan& plan = *inspection.plan;
  return {
      {phrase({plan.vocabulary_size ? if_stated("vocabulary", *plan.vocabulary_size)
                                    : "vocabulary unknown (state it with --vocab N)",
               if_stated("context", plan.maximum_sequence_length), count_of(plan.kv_rows, "KV row"),
               plan.decode.contract.rewindable ? "rewindable" : ""})},
      {phrase({plan.is_decode_only() ? "decode-only" : "",
               count_of(plan.prefill_chunk, "prompt token") + " a job",
               plan.jobs_can_overlap ? "jobs can overlap" : "jobs cannot overlap"})}};
}

std::vector<Row> phase_rows(const Inspection& inspection) {
  if (!inspection.plan) return {};
  const ModelPlan& plan = *inspection.plan;
  std::vector<Row> graphs;
  for (const GraphPlan* graph : {&plan.prefill, &plan.decode}) {
    if (graph == &plan.prefill && plan.is_decode_only()) continue;
    graphs.push_back({graph == &plan.prefill ? "prefill" : "decode", graph->model,
                      fmt::format("{}; {}", logits_phrase(graph->contract), graph->reason)});
  }
  return graphs;
}

std::vector<Row> reservation_rows(const Calbin& package) {
  std::vector<Row> rows;
  for (const Reservation& reservation : package.reservations) {
    rows.push_back({std::string(to_string(reservation.kind)), format_bytes(reservation.range.size),
                    "at " + format_address(reservation.range.address)});
  }
  return rows.empty() ? std::vector<Row>{{"nothing"}} : rows;
}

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

std::string graph_summary(const Inspection& inspection, const Submodel& graph) {
  const auto programs = [&](ProgramKind kind, std::string_view noun) {
    const auto count = std::ranges::count(graph.programs, kind, &Program::kind);
    return count == 0 ? "" : count_of(count, noun);
  };
  return phrase({is_language_model(inspection) || !graph.type.starts_with("llm") ? graph.type : "",
                 format_chips(graph.chips()), if_stated("units", join(graph.units, "+")),
                 programs(ProgramKind::Image, "image"), programs(ProgramKind::Stream, "stream"),
                 programs(ProgramKind::PreloadStream, "pld stream")});
}

std::vector<Row> tensor_rows(const Inspection& inspection, const Submodel& graph, bool outputs) {
  std::vector<Row> rows;
  for (const Tensor& tensor : outputs ? graph.outputs : graph.inputs) {
    const auto [ping, pong] = tensor.addresses;
    const auto view = stated_view(inspection.package, graph, tensor);
    const std::string declared = fmt::format("{} {}", tensor.type_name, format_shape(tensor.shape));
    rows.push_back({outputs ? "out" : "in", tensor.name, view ? view_phrase(*view) : declared,
                    format_bytes(tensor.byte_size), "ping " + format_address(ping),
                    ping == pong ? "pong the same" : "pong " + format_address(pong),
                    phrase({std::string(role_of(inspection, graph, tensor)),
                            view ? "declared " + declared : ""})});
    if (!outputs) continue;
    for (const auto& [name, part] : parts_of(inspection.package, graph, tensor)) {
      rows.push_back({"part", name, view_phrase(part), format_bytes(part.byte_size()), "", "", ""});
    }
  }
  return rows;
}

std::vector<Row> csr_rows(const Submodel& graph, bool with_kv) {
  std::vector<Csr> sorted = graph.csrs;
  std::erase_if(sorted, [&](const Csr& csr) {
    return !with_kv &&
           (csr.name.starts_with("cur_seq_len[") || csr.name.starts_with("past_kv_cur_seq_len["));
  });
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

Row program_row(const Program& program, const ProgramFile& file) {
  const bool is_image = program.kind == ProgramKind::Image;
  return {is_image ? "image" : "stream", program.file,
          file.size ? format_bytes(*file.size) : "not readable", format_chips(program.chips),
          is_image && file.size ? image_phrase(file.image) : ""};
}

std::vector<Row> section_rows(const ProgramFile& file) {
  std::vector<Row> rows;
  if (!file.image.elf || !file.image.elf->sections) return rows;
  for (const ElfSection& section : *file.image.elf->sections) {
    const std::string_view use = use_of(section);
    rows.push_back({section.name, format_bytes(section.size),
                    use == "not loaded" ? "" : "at " + format_address(section.address),
                    std::string(use)});
  }
  return rows;
}

std::vector<std::vector<const Finding*>> group_findings(const Inspection& inspection) {
  using Key = std::tuple<Severity, std::string_view, std::string_view>;
  std::map<Key, std::vector<const Finding*>> by_kind;
  for (const Finding& finding : inspection.findings) {
    by_kind[{finding.severity, finding.code, finding.remedy}].push_back(&finding);
  }
  std::vector<std::vector<const Finding*>> groups;
  groups.reserve(by_kind.size());
  for (auto& entry : by_kind) groups.push_back(std::move(entry.second));
  return groups;
}

std::string place_of(const Finding& finding) {
  return finding.line == 0 ? finding.file : fmt::format("{}:{}", finding.file, finding.line);
}

std::string finding_counts(const Inspection& inspection) {
  return fmt::format("{}, {}, {}", count_of(inspection.count(Severity::Error), "error"),
                     count_of(inspection.count(Severity::Warning), "warning"),
                     count_of(inspection.count(Severity::Note), "note"));
}

}  // namespace calrt::tools
