#include "device/list_command.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "calrt/device/cards.h"
#include "calrt/device/registry.h"
#include "common/console.h"

namespace calrt::tools {
namespace {

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void print_list_json(const DeviceRegistry& registry, const std::vector<PciCard>& cards) {
  Json document{{"backends", Json::array()}, {"cards", Json::array()}};
  for (const Backend& backend : registry.backends()) {
    const Availability availability = backend.probe();
    document["backends"].push_back({{"name", backend.name},
                                    {"summary", backend.summary},
                                    {"available", availability.available},
                                    {"detail", availability.detail}});
  }
  for (const PciCard& card : cards) {
    document["cards"].push_back({{"address", card.address},
                                 {"driver", text_or_null(card.driver)},
                                 {"link_speed", text_or_null(card.link_speed)},
                                 {"link_width", text_or_null(card.link_width)}});
  }
  print_json(document);
}

void print_list(const DeviceRegistry& registry, const std::vector<PciCard>& cards) {
  for (const Backend& backend : registry.backends()) {
    const Availability availability = backend.probe();
    print(fmt::format("{:<10} {}\n{:<10} {}{}{}\n", backend.name, backend.summary, "",
                      availability.available ? "available" : "not available",
                      availability.detail.empty() ? "" : ": ", printable(availability.detail)));
  }
  print(fmt::format("\nCalculet cards (PCI ID 20f5:c001):{}\n", cards.empty() ? " none" : ""));
  for (const PciCard& card : cards) {
    print(fmt::format(
        "{}  {}{}\n", card.address, card.driver.empty() ? "no driver" : "driver " + card.driver,
        card.link_speed.empty() ? "" : fmt::format(", {} x{}", card.link_speed, card.link_width)));
  }
}

}  // namespace

ListCommand::ListCommand(CommandLine& command_line)
    : command_line_(command_line),
      options_(command_line.subcommand("list", "Show the back ends and the Calculet cards")) {
  options_.text("--sysfs", "DIR", sysfs_, "Where to look for cards (default /sys)");
}

int ListCommand::run() const {
  if (std::error_code error;
      options_.given("--sysfs") && !std::filesystem::is_directory(sysfs_, error)) {
    throw Error(ErrorCode::BadInput,
                fmt::format("--sysfs: {} is no folder; give the root of a sysfs", sysfs_.string()));
  }
  (command_line_.json() ? print_list_json : print_list)(DeviceRegistry::builtin(),
                                                        find_cards(sysfs_));
  return 0;
}

}  // namespace calrt::tools
