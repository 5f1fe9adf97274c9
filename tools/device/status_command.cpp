#include "device/status_command.h"

#include <array>
#include <ctime>

#include <fmt/format.h>

#include "common/console.h"
#include "device/device_argument.h"
#include "status/status.h"

namespace calrt::tools {
namespace {

void print_status_line(std::string_view label, std::string_view value) {
  if (!value.empty()) print(fmt::format("{:<10} {}\n", label, printable(value)));
}

std::string local_time_of(std::uint64_t unix_seconds) {
  const auto time = static_cast<std::time_t>(unix_seconds);
  std::tm parts{};
  std::array<char, 64> text{};
  if (::localtime_r(&time, &parts) == nullptr) return {};
  return {text.data(), std::strftime(text.data(), text.size(), "%F %T %Z", &parts)};
}

void print_resident(const ResidentReport& resident) {
  print_status_line("Device", resident.device);
  if (const auto& holder = resident.holder) {
    print_status_line("Holder", to_string(holder->process));
    print_status_line("Package", holder->package);
    print_status_line("Since", local_time_of(holder->since));
    print_status_line(
        "Jobs", fmt::format("{}, lately {:.1f} a second", holder->jobs, holder->jobs_per_second));
  }
  print_status_line("Queue", resident.queue.empty() ? "empty" : to_string(resident.queue));
}

void print_board(const BoardHealth& board, const std::vector<LockReport>& locks) {
  const auto word = [](std::optional<bool> fact, const char* yes, const char* no) {
    if (!fact) return "unknown";
    return *fact ? yes : no;
  };
  print_status_line("Health", board.health);
  print_status_line("OS", word(board.os_up, "up", "down"));
  print_status_line("Runtime", word(board.runtime_up, "up", "down"));
  print_status_line("Firmware", word(board.firmware_accepted, "accepted", "refused"));
  print_status_line("Chiplets", board.chiplets ? std::to_string(*board.chiplets) : "");
  print_status_line("PCI", board.pci_address);
  print_status_line("Driver", board.driver);
  print_status_line("Processes", board.processes.empty() ? "" : to_string(board.processes));
  for (const LockReport& lock : locks) {
    print_status_line("Lock",
                      lock.path + (lock.holders.empty() ? ": no holder to be seen"
                                                        : ": held by " + to_string(lock.holders)));
  }
}

}  // namespace

StatusCommand::StatusCommand(CommandLine& command_line)
    : command_line_(command_line),
      options_(command_line.subcommand("status", "Show who has a device, or a board's health")) {
  add_device_argument(options_, "URI", uri_, "A socket, usb or dort device");
}

int StatusCommand::run() const {
  const DeviceReport report = report_on_device(uri_);
  if (command_line_.json()) {
    print(status_json(report) + "\n");
  } else {
    print_status_line("State", fmt::format("{}{}{}", to_string(report.state),
                                           report.detail.empty() ? "" : ": ", report.detail));
    if (report.resident) print_resident(*report.resident);
    if (report.board) print_board(*report.board, report.locks);
  }
  return report.state == DeviceReport::State::Down ? 3 : 0;
}

}  // namespace calrt::tools
