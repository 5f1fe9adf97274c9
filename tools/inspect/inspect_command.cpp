#include "inspect/inspect_command.h"

#include <unistd.h>

#include "common/command_line.h"
#include "common/console.h"
#include "common/package_options.h"
#include "inspect/diff.h"
#include "inspect/memory_page.h"
#include "inspect/report.h"
#include "inspection/report_json.h"

namespace calrt::tools {
namespace {

struct InspectOptions {
  PackageOptions package;
  bool everything = false;
  bool check = false;
  bool memory = false;
  std::optional<std::filesystem::path> other;
};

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
  Page page(wants_colour(STDOUT_FILENO));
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
                      "  calrt-inspect old-build --diff new-build");
  InspectOptions options;
  options.package.add_to(command);
  command.require("DIR");
  command.flag("--all", options.everything, "Show the report without cutting long lists short");
  command.flag("--check", options.check, "List every finding, and exit with 1 if any is an error");
  command.flag("--memory", options.memory, "Draw each chiplet's address map");
  command.text("--diff", "OTHER", options.other,
               "Show what changed from DIR to OTHER, payloads too");

  return command.run(argc, argv, [&] {
    const Settings& overrides = options.package.overrides;
    const Inspection inspection = inspect(options.package.load(), overrides);
    std::optional<PackageDiff> diff;
    if (options.other)
      diff = diff_packages(inspection, inspect(load_calbin(*options.other), overrides));
    (command.json() ? print_as_json : print_as_text)(options, inspection, diff);
    return options.check && inspection.count(Severity::Error) > 0 ? 1 : 0;
  });
}

}  // namespace calrt::tools
