#include <cstdlib>

#include "backends/dort/board_lock.h"
#include "backends/dort/child_process.h"
#include "backends/dort/dort_device.h"
#include "calrt/device/cards.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::uint32_t kMaxBoardIndex = 255;
constexpr double kMaxLockWaitSeconds = 86400;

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

std::shared_ptr<DeviceIo> open_dort(const DeviceUri& uri) {
  uri.allow_only({"index", "program", "lock", "lock_wait"});
  DortOptions options;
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
  if (!uri.text("lock")) {
    options.lock = default_board_lock("/opt/data/locks/board.lock",
                                      fmt::format("/tmp/calrt-board-{}.lock", options.index));
  } else if (uri.text("lock") != "external") {
    options.lock = uri.required_text("lock");
  }
  return std::make_shared<DortDevice>(std::move(options));
}

}  // namespace

Backend dort_backend() {
  return {.name = "dort",
          .summary = "a board, through the vendor's dort program; slow, and untried on hardware",
          .attached = true,
          .probe = probe_dort,
          .open = open_dort};
}

}  // namespace calrt
