#include "inspect/html_report.h"

#include <algorithm>
#include <filesystem>

#include <fmt/format.h>

#include "inspect/diff_page.h"
#include "inspect/memory_picture.h"
#include "inspect/report_rows.h"
#include "text/html.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::string_view kReportStyle = R"(
p { margin: .2rem 0; }
nav { margin-top: .8rem; }
nav a { margin-right: 1.2rem; }
a { color: var(--accent); }
h3 .muted { font-weight: 400; margin-left: .6rem; }
pre { white-space: pre-wrap; background: var(--panel); padding: .8rem 1rem; font-size: .88em; }
.strong { font-weight: 600; }
.rows { overflow-x: auto; }
td { overflow-wrap: break-word; }
td.code { white-space: nowrap; font: .88em/1.7 ui-monospace, monospace; }
tr.inner td { border-bottom-style: dotted; }
tr.inner td:nth-child(2) { padding-left: 1.2rem; }
.finding { border-left: 3px solid; padding: .3rem .8rem; margin: .7rem 0; background: var(--panel); }
.finding p, .finding ul { color: var(--ink); }
.finding li code { margin-left: .5rem; font-size: .8em; }
.finding ul { margin: .2rem 0; padding-left: 1.2rem; }
)";

std::string paragraphs(const std::vector<Row>& rows) {
  std::string html;
  for (const Row& row : rows) html += fmt::format("<p>{}</p>\n", escape_html(row[0]));
  return html;
}

/// `kinds` has a letter for each column: t for text, c for code, n for a number. An empty column is
/// left out, and a row that starts with an empty cell belongs to the row above.
std::string html_table(const Row& headings, std::string_view kinds, const std::vector<Row>& rows) {
  if (rows.empty()) return {};
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < headings.size(); ++i) {
    if (std::ranges::any_of(rows, [i](const Row& row) { return !row[i].empty(); }))
      columns.push_back(i);
  }
  std::string html = "<div class=\"rows\"><table>\n<tr>";
  for (const std::size_t i : columns) {
    html += fmt::format("<th{}>{}</th>", kinds[i] == 'n' ? " class=\"number\"" : "", headings[i]);
  }
  for (const Row& row : rows) {
    html += row[0].empty() ? "</tr>\n<tr class=\"inner\">" : "</tr>\n<tr>";
    for (const std::size_t i : columns) {
      const char* style = kinds[i] == 'n' ? "number" : kinds[i] == 'c' ? "code" : "";
      html += fmt::format("<td class=\"{}\">{}</td>", style, escape_html(row[i]));
    }
  }
  return html + "</tr>\n</table></div>\n";
}

std::string findings_html(const Inspection& inspection) {
  if (inspection.findings.empty()) return "<p class=\"good\">None.</p>\n";
  std::string html = fmt::format("<p>{}</p>\n", finding_counts(inspection));
  for (const auto& group : group_findings(inspection)) {
    const Finding& first = *group.front();
    const char* colour = first.severity == Severity::Error     ? "bad"
                         : first.severity == Severity::Warning ? "warn"
                                                               : "muted";
    html += fmt::format("<div class=\"finding {}\"><b>{}</b> <code>{}</code><ul>\n", colour,
                        to_string(first.severity), escape_html(first.code));
    for (const Finding* finding : group) {
      html += fmt::format("<li>{} <code class=\"muted\">{}</code></li>\n",
                          escape_html(finding->message), escape_html(place_of(*finding)));
    }
    html += fmt::format("</ul><p>&rarr; {}</p></div>\n", escape_html(first.remedy));
  }
  return html;
}

std::string programs_html(const Submodel& graph, const std::vector<ProgramFile>& files) {
  std::vector<Row> rows;
  for (const bool images : {true, false}) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      if ((graph.programs[i].kind == ProgramKind::Image) != images) continue;
      rows.push_back(program_row(graph.programs[i], files[i]));
      for (Row& row : section_rows(files[i])) {
        row.insert(row.begin(), "");
        rows.push_back(std::move(row));
      }
    }
  }
  return html_table({"Program", "File", "Size", "Where", "Holds"}, "tcntt", rows);
}

std::string graphs_html(const Inspection& inspection) {
  std::string html;
  ImageReader images;
  for (const Submodel& graph : inspection.package.submodels) {
    html += fmt::format("<h3>{} <span class=\"muted\">{}</span></h3>\n", escape_html(graph.name),
                        escape_html(graph_summary(inspection, graph)));
    std::vector<Row> tensors = tensor_rows(inspection, graph, false);
    for (Row& row : tensor_rows(inspection, graph, true)) tensors.push_back(std::move(row));
    html +=
        html_table({"Tensor", "Name", "Holds", "Size", "Slots", "", "Note"}, "tccncct", tensors);
    html += html_table({"Register", "Name", "Offset"}, "tcc",
                       csr_rows(graph, is_language_model(inspection)));
    html += programs_html(graph, read_program_files(inspection.package, graph, images));
  }
  return html;
}

std::string memory_html(const Calbin& package) {
  std::string html;
  try {
    html = memory_pictures(map_memory(package));
  } catch (const Error& error) {
    // The rest of the page is still of use.
    html = paragraphs({{error.what()}});
  }
  if (package.weights.empty()) return html;
  return html + html_table({"Weights", "Size", "Address", "Where"}, "cnct", weight_rows(package));
}

std::string diff_html(const PackageDiff& diff) {
  Page page(Medium::Html);
  write_diff(page, diff);
  return fmt::format("<p>From this package to <code>{}</code>:</p>\n<pre>{}</pre>\n",
                     escape_html(diff.other), page.text());
}

std::string folder_name(const std::filesystem::path& root) {
  const std::filesystem::path path = std::filesystem::absolute(root).lexically_normal();
  return (path.has_filename() ? path : path.parent_path()).filename().string();
}

}  // namespace

std::string html_report(const Inspection& inspection, const std::optional<PackageDiff>& diff) {
  std::string links;
  std::string sections;
  const auto add = [&](std::string_view title, const std::string& html) {
    if (html.empty()) return;
    links += fmt::format("<a href=\"#{}\">{}</a>", to_lower(title), title);
    sections += fmt::format("<h2 id=\"{}\">{}</h2>\n{}", to_lower(title), title, html);
  };
  if (diff) add("Differences", diff_html(*diff));
  add("Findings", findings_html(inspection));
  add("Plan", paragraphs(plan_rows(inspection)) +
                  html_table({"Phase", "Graph", "Its logits, and why it is chosen"}, "tct",
                             phase_rows(inspection)));
  add("Memory", memory_html(inspection.package));
  add("Graphs", graphs_html(inspection));
  return html_page(
      folder_name(inspection.package.root),
      fmt::format("{}<nav>{}</nav>\n{}", paragraphs(model_rows(inspection)), links, sections),
      fmt::format("{}{}", kReportStyle, kMemoryPictureStyle));
}

}  // namespace calrt::tools
