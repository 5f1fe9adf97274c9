#include "backends/dort/shared_board.h"

#include <algorithm>
#include <array>

#include "support/fail.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::chrono::seconds kBoardQueryTimeout{30};
constexpr std::string_view kReportedCrash = "DeviceCrash";

/// How dort words a hang that it noticed itself is unknown, so this errs towards stopping.
bool speaks_of_hang_or_crash(std::string_view errors) {
  const std::string text = to_lower(errors);
  return std::ranges::any_of(std::array{"crash", "timeout", "timed out"},
                             [&](const char* word) { return text.find(word) != text.npos; });
}

}  // namespace

SharedBoard::SharedBoard(DortOptions options) : options_(std::move(options)) {
  check_health();
  if (const std::string doubt = doubt_about(health_); !doubt.empty()) {
    log_warning("board {} {}; look at 'dort device -i {}'", options_.index, doubt, options_.index);
  }
  locks_ = BoardLocks(board_lock_files(options_, health_.pci_address), options_.lock_wait);
  // Its last holder may have left it otherwise.
  if (locks_.had_to_wait()) check_health();
  RunFolder::sweep();
}

void SharedBoard::check_health() {
  health_ = query_board(options_, kBoardQueryTimeout);
  if (const std::string fault = fault_in(health_); !fault.empty()) {
    fail(ErrorCode::DeviceUnavailable, "board {} {}", options_.index, fault);
  }
  is_in_doubt_ = false;
}

void SharedBoard::require_not_stopped() const {
  if (stopped_by_) throw Error(*stopped_by_);
}

SharedBoard::Finished SharedBoard::run(const std::vector<std::string>& arguments,
                                       std::shared_ptr<const RunFolder> folder,
                                       ChildProcess::Clock::time_point deadline) {
  require_not_stopped();
  if (child_) {
    const auto waiting = ChildProcess::Clock::now();
    if (const auto failure = finish_run(deadline)) log_warning("earlier, {}", failure->what());
    deadline += ChildProcess::Clock::now() - waiting;
  }
  if (is_in_doubt_) check_health();

  std::vector<std::string> command{options_.program, "calbin", "run", "-i",
                                   std::to_string(options_.index)};
  command.insert(command.end(), arguments.begin(), arguments.end());
  command.insert(command.end(), {"--board-lock", "external"});
  std::vector<int> kept = locks_.descriptors();
  if (folder) kept.push_back(folder->descriptor());
  const auto begin = ChildProcess::Clock::now();
  child_.emplace(std::move(command), options_.may_kill, kept);
  folder_ = std::move(folder);
  if (const auto failure = finish_run(deadline)) throw Error(*failure);
  return {ChildProcess::Clock::now() - begin, last_errors_};
}

std::optional<Error> SharedBoard::finish_run(ChildProcess::Clock::time_point deadline) {
  if (!child_->wait_until(deadline)) fail_unfinished(ChildProcess::Clock::now() >= deadline);
  std::string failure = child_->failure();
  const std::string errors = child_->errors();
  const bool reports_crash = (child_->output() + errors).find(kReportedCrash) != errors.npos;
  const bool has_crashed = reports_crash || child_->was_cut_short() ||
                           (!failure.empty() && speaks_of_hang_or_crash(errors));
  if (reports_crash) {
    failure += fmt::format("{}reported a {}", failure.empty() ? "" : " and ", kReportedCrash);
  }
  last_errors_ = child_->explain("");
  child_.reset();
  folder_.reset();
  if (failure.empty()) return std::nullopt;
  is_in_doubt_ = true;
  const std::string reason = "dort " + failure + last_errors_;
  if (has_crashed) stop(ErrorCode::DeviceFailed, reason);
  return Error(ErrorCode::DeviceFailed, reason);
}

void SharedBoard::fail_unfinished(bool is_late) {
  const std::string fate =
      options_.may_kill
          ? "was ended"
          : fmt::format("runs on as process {}, which keeps the board's lock until it ends",
                        child_->pid());
  const std::string reason = child_->explain(
      is_late ? "each job deploys the package, so it may need a longer timeout. dort did not "
                "finish in time and " +
                    fate
              : "dort is no longer waited for, and " + fate);
  if (options_.may_kill) {
    child_.reset();
    folder_.reset();
  }
  is_in_doubt_ |= is_late || options_.may_kill;
  if (is_late) stop(ErrorCode::DeviceTimeout, reason);
  // Whoever gave up does not show this error, and should know why the board stays busy.
  if (child_) log_warning("{}", reason);
  throw Error(ErrorCode::DeviceTimeout, reason);
}

void SharedBoard::stop(ErrorCode code, const std::string& reason) {
  if (options_.may_retry) throw Error(code, reason);
  stopped_by_.emplace(
      code,
      fmt::format("{}. Nothing more is sent to board {}. Look at it with 'calrt-device status "
                  "dort:index={}' before you start again; on a board of your own, "
                  "dort:kill=on,retry=on ends such a job and tries again",
                  reason, options_.index, options_.index));
  throw Error(*stopped_by_);
}

}  // namespace calrt
