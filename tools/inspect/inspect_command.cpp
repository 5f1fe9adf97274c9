#include "inspect/inspect_command.h"

#include <unistd.h>

#include "common/command_line.h"
#include "common/console.h"
#include "common/package_options.h"
#include "common/path_uses.h"
#include "files/output_file.h"
#include "inspect/diff_page.h"
#include "inspect/html_report.h"
#include "inspect/memory_page.h"
#include "inspect/report.h"
#include "inspection/report_json.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

struct InspectOptions {
  PackageOptions package;
  bool everything = false;
  bool check = false;
  bool memory = false;
  bool exit_code = false;
  std::optional<std::filesystem::path> other;
  std::optional<std::filesystem::path> html;
};

void check_page_path(const std::filesystem::path& html, const Calbin& package, bool prints_json) {
  PathUses paths;
  paths.reads_package(package);
  paths.writes("--html", html);
  if (prints_json) paths.writes("--json", "-");
  paths.check();
}

void print_as_json(const InspectOptions& options, const Inspection& inspection,
                   const std::optional<PackageDiff>& diff) {
  Json document = report_json(inspection);
  if (options.memory) document["memory"] = memory_json(map_memory(inspection.package));
  if (diff) document["diff"] = diff_json(*diff);
  // In ASCII, since JSON itself lets through control characters that a terminal would obey.
  print(document.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace));
  print("\n");
}

void print_as_text(const InspectOptions& options, const Inspection& inspection,
                   const std::optional<PackageDiff>& diff) {
  Page page(wants_colour(STDOUT_FILENO) ? Medium::Terminal : Medium::Plain);
  const auto section = [&]() -> Page& {
    if (!page.text().empty()) page.line();
    return page;
  };
  if (options.everything || !(options.memory || diff || options.check)) {
    write_report(section(), inspection, options.everything);
  }
  if (options.memory) write_memory_map(section(), map_memory(inspection.package));
  if (diff) write_diff(section(), *diff);
  if (options.check) write_check(section(), inspection);
  print(page.text());
}

}  // namespace

int run_inspect(int argc, char** argv) {
  CommandLine command("calrt-inspect", "Shows, checks and compares Calbin packages.",
                      "  calrt-inspect my-model\n"
                      "  calrt-inspect my-model --check --vocab 512\n"
                      "  calrt-inspect resize --tensor in_x=32x32x16xbf16 --html resize.html\n"
                      "  calrt-inspect old-build --diff new-build --exit-code");
  InspectOptions options;
  options.package.add_to(command);
  command.require("DIR");
  command.flag("--all", options.everything, "Show the report without cutting long lists short");
  command.flag("--check", options.check, "List every finding, and exit with 1 if any is an error");
  command.flag("--memory", options.memory, "Draw each chiplet's address map");
  command.text("--diff", "OTHER", options.other,
               "Show what changed from DIR to OTHER, payloads too");
  command.flag("--exit-code", options.exit_code, "With --diff: exit with 4 if the two differ");
  command.text("--html", "FILE", options.html,
               "Also write the report as one page, with the memory map as a picture");

  return command.run(argc, argv, [&] {
    if (options.exit_code && !options.other) {
      fail(ErrorCode::Usage, "--exit-code tells whether two packages differ; add --diff OTHER");
    }
    if (options.html && options.html->empty())
      fail(ErrorCode::Usage, "--html is empty; name the file to write");
    const Settings& overrides = options.package.overrides;
    const Inspection inspection = inspect(options.package.load(), overrides);
    if (options.html) check_page_path(*options.html, inspection.package, command.json());
    std::optional<PackageDiff> diff;
    if (options.other) {
      Calbin other = load_calbin(*options.other);
      give_views(other, overrides.tensors);
      if (options.html) check_page_path(*options.html, other, command.json());
      diff = diff_packages(inspection, inspect(std::move(other), overrides));
    }
    const bool page_takes_stdout = options.html && is_stdout(*options.html);
    if (options.html) write_file(*options.html, html_report(inspection, diff));
    if (!page_takes_stdout) {
      (command.json() ? print_as_json : print_as_text)(options, inspection, diff);
    }
    if (options.check && inspection.count(Severity::Error) > 0) return 1;
    return options.exit_code && !diff->found_none() ? 4 : 0;
  });
}

}  // namespace calrt::tools
