#include "status/status.h"

#include <array>

#include <nlohmann/json.hpp>

#include "json/json.h"
#include "registry/backends.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

template <typename Value>
Json known_or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json known_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json process_json(const ProcessInfo& process) {
  return {{"pid", process.pid != 0 ? Json(process.pid) : Json()},
          {"uid", known_or_null(process.uid)},
          {"name", known_or_null(process.name)}};
}

Json processes_json(const std::vector<ProcessInfo>& processes) {
  Json list = Json::array();
  for (const ProcessInfo& process : processes) list.push_back(process_json(process));
  return list;
}

Json holder_json(const DeviceHolder& holder) {
  Json object = process_json(holder.process);
  object["package"] = known_or_null(holder.package);
  object["since"] = holder.since;
  object["jobs"] = holder.jobs;
  return object;
}

Json board_json(const BoardHealth& board) {
  return {{"driver", known_or_null(board.driver)},
          {"pci_address", known_or_null(board.pci_address)},
          {"health", known_or_null(board.health)},
          {"os_up", known_or_null(board.os_up)},
          {"runtime_up", known_or_null(board.runtime_up)},
          {"firmware_accepted", known_or_null(board.firmware_accepted)},
          {"chiplets", known_or_null(board.chiplets)},
          {"processes", processes_json(board.processes)}};
}

}  // namespace

DeviceReport report_on_device(std::string_view uri) {
  const DeviceUri parsed = DeviceUri::parse(uri);
  if (parsed.name == "socket") return report_on_socket(parsed);
  if (parsed.name == "usb") return report_on_usb(parsed);
  if (parsed.name == "dort") return report_on_dort(parsed);
  fail(ErrorCode::Usage,
       "{} is no device that programs share, so it has no status; choose from socket, usb, dort",
       quote(parsed.name));
}

std::string_view to_string(DeviceReport::State state) {
  constexpr std::array<std::string_view, 4> kNames{"free", "busy", "down", "unknown"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string status_json(const DeviceReport& report) {
  Json document{{"state", to_string(report.state)}, {"detail", known_or_null(report.detail)}};
  if (const auto& resident = report.resident) {
    document["device"] = resident->device;
    document["holder"] = resident->holder ? holder_json(*resident->holder) : Json();
    document["jobs_per_second"] = resident->holder ? resident->holder->jobs_per_second : 0.0;
    document["queue"] = processes_json(resident->queue);
  }
  if (report.board) {
    document["device"] = "dort";
    document["board"] = board_json(*report.board);
    document["locks"] = Json::array();
    for (const LockReport& lock : report.locks) {
      document["locks"].push_back({{"path", lock.path}, {"holders", processes_json(lock.holders)}});
    }
  }
  return dump_json(document, 2);
}

}  // namespace calrt
