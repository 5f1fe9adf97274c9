#include "text/html.h"

#include <fmt/format.h>

#include "calrt/version.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kPageStyle = R"(
:root { color-scheme: light dark; --paper: #fff; --ink: #1c2127; --muted: #5c6670; --line: #d5dae0;
  --panel: #f3f5f7; --accent: #2563b0; --good: #17753a; --warn: #946200; --bad: #c22a20; }
@media (prefers-color-scheme: dark) {
  :root { --paper: #15181c; --ink: #e4e7eb; --muted: #9aa4ae; --line: #363d45; --panel: #1f242a;
    --accent: #6aa7ee; --good: #56c47d; --warn: #e0b04a; --bad: #f2786f; }
}
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem; background: var(--paper);
  color: var(--ink); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere; }
h1 { font-size: 1.5rem; }
h2 { font-size: 1.2rem; margin-top: 2rem; border-bottom: 1px solid var(--line); }
h3 { font-size: 1rem; margin-bottom: .4rem; }
table { border-collapse: collapse; margin: .6rem 0; }
th, td { padding: .2rem 1.2rem .2rem 0; border-bottom: 1px solid var(--line); text-align: left;
  vertical-align: top; }
th { color: var(--muted); font-weight: 500; }
code { font: .92em ui-monospace, monospace; }
figure { margin: 1rem 0; }
svg { max-width: 100%; height: auto; }
svg text { fill: var(--ink); font-size: 12px; }
figcaption, footer, .muted { color: var(--muted); }
footer { margin-top: 2.5rem; font-size: .85rem; }
.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }
.good { color: var(--good); }
.warn { color: var(--warn); }
.bad { color: var(--bad); }
)";

}  // namespace

std::string escape_html(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text, "\n\t")) {
    if (std::string_view("&<>\"'").find(letter) == std::string_view::npos) {
      escaped += letter;
    } else {
      escaped += fmt::format("&#{};", int{letter});
    }
  }
  return escaped;
}

std::string html_page(std::string_view title, std::string_view body, std::string_view style) {
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>{1}{2}</style>
</head>
<body>
<h1>{0}</h1>
{3}
<footer>Written by CALRT {4}</footer>
</body>
</html>
)",
                     escape_html(title), kPageStyle, style, body, version());
}

}  // namespace calrt
