#include "inspect/report.h"

#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "inspect/report_rows.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kAllRows = std::numeric_limits<std::size_t>::max();
constexpr std::size_t kShownRows = 8;
constexpr std::size_t kShownFindingsPerCode = 3;
constexpr std::size_t kShownFilesInLine = 3;

std::string more_phrase(std::size_t omitted) {
  return fmt::format("and {} more; --all lists them", omitted);
}

std::vector<Row> cut_short(std::vector<Row> rows, std::size_t shown) {
  if (rows.size() > shown) {
    const std::size_t omitted = rows.size() - shown + 1;
    rows.resize(shown);
    rows.back() = {more_phrase(omitted)};
  }
  return rows;
}

/// Images, each with its sections, and then streams.
std::vector<Row> program_rows(const Submodel& graph, const std::vector<ProgramFile>& files,
                              std::size_t shown) {
  std::vector<Row> rows;
  for (const bool images : {true, false}) {
    std::size_t count = 0;
    for (std::size_t i = 0; i < files.size(); ++i) {
      if ((graph.programs[i].kind == ProgramKind::Image) != images || ++count > shown) continue;
      rows.push_back(program_row(graph.programs[i], files[i]));
      for (Row& row : cut_short(section_rows(files[i]), shown)) {
        row[0].insert(0, row.size() > 1 ? "  " : "          ");
        if (row.size() > 1) row.insert(row.begin(), "");
        rows.push_back(std::move(row));
      }
    }
    if (count > shown) rows.push_back({more_phrase(count - shown)});
  }
  return rows;
}

/// A language model has many graphs and chiplets, and its code is seldom of interest.
std::vector<Row> programs_in_a_line(const std::vector<Row>& rows, std::size_t count) {
  std::vector<std::string> parts;
  for (const Row& row : rows) {
    if (row.size() == 1 || row[0].empty() || parts.size() == kShownFilesInLine) continue;
    parts.push_back(fmt::format("{} ({})", row[1], row[2]));
  }
  if (parts.empty()) return {};
  if (count > parts.size()) parts.push_back(more_phrase(count - parts.size()));
  return {{"files", join(parts)}};
}

void write_graph(Page& page, const Inspection& inspection, const Submodel& graph,
                 ImageReader& images, std::size_t shown) {
  const bool language = is_language_model(inspection);
  page.line();
  page.table("Graph", {{graph.name, graph_summary(inspection, graph)}});
  std::vector<Row> tensors = cut_short(tensor_rows(inspection, graph, false), shown);
  for (Row& row : cut_short(tensor_rows(inspection, graph, true), shown)) {
    tensors.push_back(std::move(row));
  }
  page.table("", tensors, "lllr");
  page.table("", cut_short(csr_rows(graph, language || shown == kAllRows), shown));
  const std::vector<Row> programs =
      program_rows(graph, read_program_files(inspection.package, graph, images), shown);
  page.table("",
             language && shown != kAllRows ? programs_in_a_line(programs, graph.programs.size())
                                           : programs,
             "llr");
}

}  // namespace

void write_report(Page& page, const Inspection& inspection, bool everything) {
  const std::size_t shown = everything ? kAllRows : kShownRows;
  const Calbin& package = inspection.package;
  page.table("Model", model_rows(inspection));
  page.table("Plan", plan_rows(inspection));
  page.table("", phase_rows(inspection));
  page.table("Reserved", cut_short(reservation_rows(package), shown), "lr");
  page.table("Weights", cut_short(weight_rows(package), shown), "lr");

  ImageReader images;
  std::size_t written = 0;
  for (const Submodel& graph : package.submodels) {
    const auto& plan = inspection.plan;
    const bool planned =
        plan && (graph.name == plan->prefill.model || graph.name == plan->decode.model);
    if (!planned && written >= shown) continue;
    write_graph(page, inspection, graph, images, shown);
    ++written;
  }
  if (const std::size_t omitted = package.submodels.size() - written; omitted > 0) {
    page.line();
    page.table("Graphs", {{more_phrase(omitted)}});
  }
  page.line();
  write_grouped_findings(page, inspection, everything ? kAllRows : kShownFindingsPerCode);
}

}  // namespace calrt::tools
