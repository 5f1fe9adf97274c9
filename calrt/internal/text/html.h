#pragma once

#include <string>
#include <string_view>

// Self-contained pages: one file, no script, and a policy that lets the browser fetch nothing.
namespace calrt {

/// Someone's text, for an element or a quoted attribute. Control characters and invalid UTF-8 are
/// shown as printable() shows them.
std::string escape_html(std::string_view text);

/// A whole page, with `title` as its heading too. `title` is text; `body` is HTML, and `style` is
/// CSS to follow the shared rules.
///
/// Those style headings, tables, figures and inline SVG, in light and dark. They have the classes
/// `number`, `muted`, `good`, `warn` and `bad`, and the colours --ink, --muted, --line, --panel,
/// --accent, --good, --warn and --bad.
std::string html_page(std::string_view title, std::string_view body, std::string_view style = {});

}  // namespace calrt
