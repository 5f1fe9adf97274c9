#include <cstdlib>

#include "backends/dort/board_lock.h"
#include "backends/dort/child_process.h"
#include "backends/dort/dort_device.h"
#include "calrt/device/cards.h"
#include "registry/backends.h"
#include "registry/processes.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint32_t kMaxBoardIndex = 255;
constexpr double kMaxLockWaitSeconds = 86400;
constexpr std::chrono::seconds kBoardReportTimeout{5};

std::optional<std::filesystem::path> find_dort(std::string_view name) {
  const char* search_path = std::getenv("PATH");
  return find_program(name, search_path != nullptr ? search_path : "");
}

Availability probe_dort() {
  const auto program = find_dort("dort");
  if (!program) return {false, "the program dort is not on PATH"};
  const std::size_t cards = find_cards().size();
  if (cards == 0) return {false, "there is no Calculet card on the PCI bus"};
  return {true, fmt::format("{} and {}", printable(program->string()), count_of(cards, "card"))};
}

void choose_locks(const DeviceUri& uri, DortOptions& options) {
  if (uri.text("lock_dir")) options.lock_folder = uri.required_text("lock_dir");
  if (uri.text("lock") == "external") {
    if (!options.lock_folder) return;
    fail(ErrorCode::Usage, "device dort: lock=external takes no lock; leave out lock_dir");
  }
  if (uri.text("lock")) options.lock_file = uri.required_text("lock");
  if (options.lock_file || options.lock_folder) return;
  const std::filesystem::path usual = "/opt/data/locks/board.lock";
  const auto lock =
      default_board_lock(usual, fmt::format("/tmp/calrt-board-{}.lock", options.index));
  if (lock == usual) {
    options.lock_folder = usual.parent_path();
  } else {
    options.lock_file = lock;
  }
}

DortOptions dort_options(const DeviceUri& uri) {
  uri.allow_only({"index", "program", "lock", "lock_dir", "lock_wait", "kill", "retry", "ahead"});
  DortOptions options{.may_kill = uri_switch(uri, "kill", false),
                      .may_retry = uri_switch(uri, "retry", false),
                      .runs_ahead = uri_switch(uri, "ahead", true)};
  options.index = static_cast<std::uint32_t>(uri.integer("index", 0, kMaxBoardIndex).value_or(0));
  options.lock_wait = std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>(uri.number("lock_wait", 0, kMaxLockWaitSeconds).value_or(0)));
  const std::string name = uri.text("program") ? uri.required_text("program") : "dort";
  const auto program = find_dort(name);
  if (!program) {
    fail(ErrorCode::DeviceUnavailable,
         "there is no program {} to run; install the vendor's dort, or give its path with "
         "dort:program=FILE",
         quote(name));
  }
  options.program = *program;
  choose_locks(uri, options);
  return options;
}

std::shared_ptr<DeviceIo> open_dort(const DeviceUri& uri) {
  return std::make_shared<DortDevice>(dort_options(uri));
}

}  // namespace

DeviceReport report_on_dort(const DeviceUri& uri) {
  const DortOptions options = dort_options(uri);
  const BoardHealth health = query_board(options, kBoardReportTimeout);
  DeviceReport report{.board = health};
  bool is_held = false;
  for (const std::filesystem::path& path : board_lock_files(options, health.pci_address)) {
    report.locks.push_back({path, lock_holders(path)});
    is_held |= !report.locks.back().holders.empty();
  }
  const std::string fault = fault_in(health);
  const std::string trouble = fault.empty() ? doubt_about(health) : fault;
  if (!trouble.empty()) report.detail = fmt::format("board {} {}", options.index, trouble);
  // The table's processes do not count: behind a wrapper, one of them is the query itself.
  if (!fault.empty()) {
    report.state = DeviceReport::State::Down;
  } else if (is_held) {
    report.state = DeviceReport::State::Busy;
  } else if (trouble.empty()) {
    report.state = DeviceReport::State::Free;
  }
  return report;
}

Backend dort_backend() {
  return {.name = "dort",
          .summary = "a board, through the vendor's dort program; slow, and untried on hardware",
          .attached = true,
          .probe = probe_dort,
          .open = open_dort};
}

}  // namespace calrt
