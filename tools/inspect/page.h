#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/address.h"

namespace calrt::tools {

enum class Ink : std::uint8_t { Plain, Bold, Dim, Red, Green, Yellow };

using Row = std::vector<std::string>;

/// How ink is shown: not at all, in a terminal's codes, or in the markup of a <pre> element.
enum class Medium : std::uint8_t { Plain, Terminal, Html };

/// Lines of text. All that goes onto it is made safe for its medium, so no caller can forget to.
class Page {
 public:
  explicit Page(Medium medium) : medium_(medium) {}

  Page& add(std::string_view text, Ink ink = Ink::Plain);
  /// Adds `text` and ends the line.
  void line(std::string_view text = {}, Ink ink = Ink::Plain);

  /// Rows in aligned columns, beside a label. `alignment` has an 'r' for each right-aligned column.
  void table(std::string_view label, const std::vector<Row>& rows, std::string_view alignment = {});

  const std::string& text() const { return text_; }

 private:
  Medium medium_;
  std::string text_;
};

/// "0xc0000000".
std::string format_address(std::uint64_t address);

/// "chiplet 0", "chiplets 0-3,8".
std::string format_chips(const ChipMask& chips);

}  // namespace calrt::tools
