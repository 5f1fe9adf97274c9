#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "tensor/comparison_report.h"
#include "text/html.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kComparisonStyle = R"(
.maps { display: flex; flex-wrap: wrap; gap: 0 2rem; }
.bars td { border: 0; padding-block: .1rem; }
.bars div { height: 1rem; min-width: 2px; background: var(--accent); }
.bars .bad div { background: var(--bad); }
.bars td:last-child { width: 30rem; }
.cells { fill: var(--accent); shape-rendering: crispEdges; }
.cells .bad { fill: var(--bad); }
.ground { fill: var(--panel); stroke: var(--line); }
)";

constexpr double kMapPixels = 384;
constexpr double kStripPixels = 768;
constexpr double kStripHeight = 40;
constexpr double kFaintestCell = 0.2;

std::string ulp_class_name(std::size_t index) {
  if (index <= 2) return std::to_string(index);
  const double top = std::ldexp(1, static_cast<int>(index) - 1);
  return fmt::format("{:.0f} to {:.0f}", top / 2 + 1, top);
}

std::string histogram_of(const Comparison& comparison) {
  const std::vector<std::uint64_t>& counts = comparison.ulp_histogram;
  std::string html =
      "<h3>How large the errors are</h3>\n<figure><table class=\"bars\">\n"
      R"(<tr><th class="number">ULP apart<th class="number">Values<th>)";
  const auto add_bar = [&](std::string_view name, std::uint64_t count, std::string_view kind) {
    const double length = 100 * std::log1p(static_cast<double>(count)) /
                          std::log1p(static_cast<double>(comparison.count));
    html += fmt::format("\n<tr class=\"{}\"><td class=\"number\">{}<td class=\"number\">{}<td>",
                        kind, name, count);
    if (count > 0) html += fmt::format(R"(<div style="width:{:.1f}%"></div>)", length);
  };
  for (std::size_t index = 0; index < counts.size(); ++index) {
    add_bar(ulp_class_name(index), counts[index], counts[index] == 0 ? "muted" : "");
  }
  if (comparison.non_finite_mismatches > 0) {
    add_bar("NaN or infinite", comparison.non_finite_mismatches, "bad");
  }
  return html + "\n</table><figcaption>Bars are on a logarithmic scale.</figcaption></figure>\n";
}

/// "7", or "8 to 11": the indices that a cell stands for.
std::string cell_range(std::uint64_t cell, std::uint64_t cells, std::uint64_t length) {
  const std::uint64_t first = (cell * length + cells - 1) / cells;
  const std::uint64_t last = ((cell + 1) * length + cells - 1) / cells - 1;
  return first == last ? std::to_string(first) : fmt::format("{} to {}", first, last);
}

std::string cells_of(const ErrorMap& map, const Comparison& comparison) {
  std::string svg;
  for (std::size_t index = 0; index < map.cells.size(); ++index) {
    const double error = map.cells[index];
    if (error == 0) continue;
    const std::size_t row = index / map.columns;
    const std::size_t column = index % map.columns;
    std::string place = cell_range(column, map.columns, comparison.shape[map.column_axis]);
    if (map.row_axis) {
      place = cell_range(row, map.rows, comparison.shape[*map.row_axis]) + ", " + place;
    }
    const double strength = kFaintestCell + (1 - kFaintestCell) * error / comparison.max_abs_error;
    svg += fmt::format(
        R"(<rect x="{}" y="{}" width="1" height="1" {}><title>[{}]: {:.4g}</title></rect>)", column,
        row, std::isinf(error) ? R"(class="bad")" : fmt::format(R"(opacity="{:.2f}")", strength),
        place, error);
  }
  return svg;
}

std::string picture_of(const ErrorMap& map, const Comparison& comparison) {
  const double width = map.row_axis ? kMapPixels : kStripPixels;
  const double height = map.row_axis ? kMapPixels : kStripHeight;
  std::string labels =
      fmt::format(R"(<text y="-6">0</text><text x="{}" y="-6" text-anchor="middle">axis {}</text>)"
                  R"(<text x="{}" y="-6" text-anchor="end">{}</text>)",
                  width / 2, map.column_axis, width, comparison.shape[map.column_axis] - 1);
  if (map.row_axis) {
    labels += fmt::format(R"(<g text-anchor="end"><text x="-6" y="10">0</text>)"
                          R"(<text x="-6" y="{}">axis {}</text><text x="-6" y="{}">{}</text></g>)",
                          height / 2, *map.row_axis, height, comparison.shape[*map.row_axis] - 1);
  }
  return fmt::format(
      R"svg(<svg role="img" aria-label="A map of the errors" width="{0}" viewBox="-56 -22 {0} {1}">)svg"
      R"svg({2}<rect class="ground" width="{3}" height="{4}"/>)svg"
      R"svg(<g class="cells" transform="scale({5} {6})">{7}</g></svg>)svg"
      "\n",
      width + 58, height + 32, labels, width, height, width / static_cast<double>(map.columns),
      height / static_cast<double>(map.rows), cells_of(map, comparison));
}

std::string maps_of(const Comparison& comparison) {
  if (comparison.maps.empty()) return {};
  std::string html = "<h3>Where they are</h3>\n<figure><div class=\"maps\">\n";
  for (const ErrorMap& map : comparison.maps) html += picture_of(map, comparison);
  return html +
         fmt::format(
             "</div><figcaption>A cell shows the largest absolute error over all other axes: "
             "blank for none, full blue for {:.6g}, and red for a NaN or an infinity that "
             "does not match. Point at one for its indices.</figcaption></figure>\n",
             comparison.max_abs_error);
}

std::string section_of(const Comparison& comparison) {
  std::string html = fmt::format("<h2><code>{}</code> <span class=\"muted\">{} {}</span> {}</h2>\n",
                                 escape_html(comparison.name), to_string(comparison.type),
                                 format_shape(comparison.shape),
                                 comparison.passed() ? R"(<span class="good">passed</span>)"
                                                     : R"(<span class="bad">failed</span>)");
  html += "<table>\n";
  for (const std::string& failure : comparison.failures) {
    html += fmt::format("<tr><th>failure<td class=\"bad\">{}\n", escape_html(failure));
  }
  for (const auto& [name, value] : comparison_facts(comparison)) {
    html += fmt::format("<tr><th>{}<td>{}\n", name, escape_html(value));
  }
  return html + "</table>\n" + histogram_of(comparison) + maps_of(comparison);
}

}  // namespace

std::string comparison_page(std::string_view title, std::span<const std::string> notes,
                            std::span<const Comparison> comparisons) {
  std::string body = "<p class=\"muted\">";
  for (const std::string& note : notes) body += escape_html(note) + "<br>\n";
  body += "</p>\n";
  for (const Comparison& comparison : comparisons) body += section_of(comparison);
  return html_page(title, body, kComparisonStyle);
}

}  // namespace calrt
