#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Who has a device, and how it is.
namespace calrt {

struct ProcessInfo {
  std::uint32_t pid = 0;  ///< 0 if the system does not tell, as for one in another container.
  std::optional<std::uint32_t> uid;
  std::string name;  ///< May be empty.
};

struct DeviceHolder {
  ProcessInfo process;
  std::string package;      ///< Empty until it attaches one.
  std::uint64_t since = 0;  ///< In seconds of Unix time.
  std::uint64_t jobs = 0;   ///< Done since then.
  double jobs_per_second = 0;
};

/// What a server says of itself.
struct ResidentReport {
  std::string device;
  std::optional<DeviceHolder> holder;
  std::vector<ProcessInfo> queue;  ///< In the order in which they will be served.
};

/// What could be read of dort's health table.
struct BoardHealth {
  std::string driver;
  std::string pci_address;
  std::string health;  ///< The table's word, such as "good".
  std::optional<bool> os_up;
  std::optional<bool> runtime_up;
  std::optional<bool> firmware_accepted;
  std::optional<std::uint32_t> chiplets;
  std::vector<ProcessInfo> processes;  ///< That have the board open.
};

struct LockReport {
  std::string path;
  std::vector<ProcessInfo> holders;
};

struct DeviceReport {
  enum class State : std::uint8_t { Free, Busy, Down, Unknown };

  State state = State::Unknown;
  std::string detail;  ///< What is wrong or unknown, and what to do about it.
  std::optional<ResidentReport> resident;
  std::optional<BoardHealth> board;
  std::vector<LockReport> locks;
};

/// Asks without waiting for the device, and without disturbing whoever has it. Usage for a device
/// that lives inside each program, and DeviceUnavailable if there is nothing to ask.
DeviceReport report_on_device(std::string_view uri);

std::string_view to_string(DeviceReport::State state);

/// Such as "process 4242 (dort, uid 1001)". Printable.
std::string to_string(const ProcessInfo& process);
std::string to_string(const std::vector<ProcessInfo>& processes);

/// The JSON object of docs/json.md.
std::string status_json(const DeviceReport& report);

}  // namespace calrt
