#include "inspect/page.h"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "text/html.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr std::size_t kLabelWidth = 10;
/// A longer cell pushes the rest of its own row along, and does not widen every other.
constexpr std::size_t kMaxColumnWidth = 48;

std::size_t shown_width(std::string_view text) {
  const auto starts_character = [](char c) { return (static_cast<unsigned char>(c) >> 6) != 2; };
  return static_cast<std::size_t>(std::ranges::count_if(printable(text), starts_character));
}

std::vector<std::size_t> column_widths(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths;
  for (const Row& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    // A row of one cell is a remark across the table.
    for (std::size_t i = 0; row.size() > 1 && i < row.size(); ++i) {
      const std::size_t width = shown_width(row[i]);
      if (width <= kMaxColumnWidth) widths[i] = std::max(widths[i], width);
    }
  }
  return widths;
}

}  // namespace

Page& Page::add(std::string_view text, Ink ink) {
  constexpr std::array kCodes{0, 1, 2, 31, 32, 33};
  constexpr std::array kClasses{"", "strong", "muted", "bad", "good", "warn"};
  if (medium_ == Medium::Html) {
    text_ += fmt::format("<span class=\"{}\">{}</span>", kClasses.at(static_cast<std::size_t>(ink)),
                         escape_html(printable(text)));
  } else if (medium_ == Medium::Terminal && ink != Ink::Plain) {
    text_ +=
        fmt::format("\x1B[{}m{}\x1B[0m", kCodes.at(static_cast<std::size_t>(ink)), printable(text));
  } else {
    text_ += printable(text);
  }
  return *this;
}

void Page::line(std::string_view text, Ink ink) {
  add(text, ink);
  while (text_.ends_with(' ')) text_.pop_back();
  text_ += '\n';
}

void Page::table(std::string_view label, const std::vector<Row>& rows, std::string_view alignment) {
  const std::vector<std::size_t> widths = column_widths(rows);
  for (const Row& row : rows) {
    const std::string_view shown_label = &row == &rows.front() ? label : "";
    if (!shown_label.empty()) add(shown_label, Ink::Bold);
    text_.append(kLabelWidth - std::min(kLabelWidth - 1, shown_label.size()), ' ');
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (widths[i] == 0 && row[i].empty()) continue;
      const std::string padding(widths[i] - std::min(widths[i], shown_width(row[i])), ' ');
      const bool right = row.size() > 1 && i < alignment.size() && alignment[i] == 'r';
      add(right ? padding + row[i] : row[i] + padding).add("  ");
    }
    line();
  }
}

std::string format_address(std::uint64_t address) { return fmt::format("{:#010x}", address); }

std::string format_chips(const ChipMask& chips) {
  if (chips.none()) return "no chiplet";
  std::vector<std::string> runs;
  for (std::size_t chip = 0; chip < chips.size(); ++chip) {
    if (!chips[chip]) continue;
    const std::size_t first = chip;
    while (chip + 1 < chips.size() && chips[chip + 1]) ++chip;
    runs.push_back(first == chip ? std::to_string(chip) : fmt::format("{}-{}", first, chip));
  }
  return (chips.count() == 1 ? "chiplet " : "chiplets ") + join(runs, ",");
}

}  // namespace calrt::tools
