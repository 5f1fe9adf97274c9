#include "backends/dort/board_health.h"

#include <algorithm>
#include <span>
#include <sstream>

#include "backends/dort/child_process.h"
#include "support/fail.h"
#include "support/wait_watch.h"
#include "text/text.h"

namespace calrt {
namespace {

using TableWords = std::vector<std::string>;

/// Without the table's frame.
TableWords words_in_row(std::string_view line) {
  TableWords words;
  std::istringstream stream{std::string(line)};
  for (std::string word; stream >> word;) {
    if (word != "|") words.push_back(word);
  }
  return words;
}

std::string word_after(const TableWords& words, std::string_view label) {
  const auto found = std::ranges::find(words, label);
  return words.end() - found >= 2 ? found[1] : "";
}

std::optional<std::uint32_t> table_number(std::string_view word) {
  const auto number = parse_unsigned(word);
  if (!number || *number > UINT32_MAX) return std::nullopt;
  return static_cast<std::uint32_t>(*number);
}

std::optional<bool> is_up(std::string_view word) {
  const std::string state = to_lower(word);
  return state == "up" || state == "down" ? std::optional(state == "up") : std::nullopt;
}

void read_board_rows(const TableWords& words, BoardHealth& health) {
  // It becomes part of a file's name.
  const std::string address = word_after(words, "PCI");
  if (address.find_first_not_of("0123456789abcdefABCDEF:.") == address.npos) {
    health.pci_address = address;
  }
  health.health = word_after(words, "Health:");
  health.os_up = is_up(word_after(words, "OS"));
  health.runtime_up = is_up(word_after(words, "RT"));
  health.chiplets = table_number(word_after(words, "chips:"));
  const std::string text = join(words, " ");
  if (text.find("放行") != text.npos) health.firmware_accepted = true;
  if (text.find("拒") != text.npos) health.firmware_accepted = false;
}

}  // namespace

BoardHealth parse_board_health(std::string_view table, std::uint32_t index) {
  BoardHealth health;
  TableWords board;
  std::string section;
  for (const std::string_view line : split(table, '\n')) {
    const TableWords words = words_in_row(line);
    if (words.empty()) continue;
    if (words[0].starts_with('[') || words[0] == "Processes:") section = words[0];
    if (words[0] == "CALC-SMI") health.driver = word_after(words, "Version:");
    if (section == fmt::format("[{}]", index))
      board.insert(board.end(), words.begin(), words.end());
    // DEV PID PPID UID COMMAND ACTIVE
    if (section == "Processes:" && words.size() >= 6 && table_number(words[0]) == index) {
      health.processes.push_back({table_number(words[1]).value_or(0), table_number(words[3]),
                                  join(std::span(words).subspan(4, words.size() - 5), " ")});
    }
  }
  read_board_rows(board, health);
  return health;
}

BoardHealth query_board(const DortOptions& options, std::chrono::seconds timeout) {
  // A query is no job, so it may be killed.
  ChildProcess query({options.program, "device", "-i", std::to_string(options.index)}, true);
  const bool has_ended = query.wait_until(ChildProcess::Clock::now() + timeout);
  if (!has_ended && WaitWatch::given_up()) {
    fail(ErrorCode::DeviceTimeout, "given up while waiting for the health of board {}",
         options.index);
  }
  const std::string failure = has_ended ? query.failure() : "did not finish in time and was ended";
  BoardHealth health = parse_board_health(query.output() + "\n" + query.errors(), options.index);
  if (!failure.empty() && fault_in(health).empty()) {
    fail(ErrorCode::DeviceUnavailable,
         "board {} cannot be opened; check the driver and dort:index=N. '{} device -i {}' {}",
         options.index, options.program.string(), options.index, query.explain(failure));
  }
  std::erase_if(health.processes, [&](const ProcessInfo& process) {
    return process.pid == static_cast<std::uint32_t>(query.pid());
  });
  return health;
}

std::string fault_in(const BoardHealth& health) {
  if (health.os_up == false || health.runtime_up == false) {
    return fmt::format(
        "is down ({} DOWN); tell whoever looks after it. It is reported to need 'dort device "
        "reprobe' and a reload of the driver as root, which stops every user of the board",
        health.os_up == false ? "OS" : "RT");
  }
  if (health.firmware_accepted == false) {
    return "has firmware that this dort refuses (拒); ask whoever looks after it for the dort "
           "that goes with the firmware, and name it with dort:program=FILE";
  }
  return {};
}

std::string doubt_about(const BoardHealth& health) {
  std::vector<std::string> unread;
  if (!health.os_up || !health.runtime_up) unread.emplace_back("whether it is up");
  if (!health.firmware_accepted) unread.emplace_back("whether its firmware is accepted");
  if (!health.chiplets) unread.emplace_back("its chiplets");
  if (health.pci_address.empty()) unread.emplace_back("its PCI address");
  if (!unread.empty()) return "has a health table with unknown text in place of " + join(unread);
  return health.health == "good" ? "" : "gives its health as " + quote(health.health);
}

}  // namespace calrt
