#include "registry/processes.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <fstream>
#include <sstream>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt {
namespace {

/// Processes and their descriptors come and go meanwhile, so an error only ends the list.
std::vector<std::filesystem::path> proc_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    entries.push_back(next->path());
  }
  return entries;
}

bool has_locked(const std::filesystem::path& process, const std::filesystem::path& file) {
  for (const std::filesystem::path& descriptor : proc_entries(process / "fd")) {
    // By name, since stat() on another's file can hang with its file system.
    if (std::error_code error; std::filesystem::read_symlink(descriptor, error) != file) continue;
    std::ifstream info(process / "fdinfo" / descriptor.filename());
    for (std::string word; info >> word;) {
      if (word == "FLOCK") return true;
    }
  }
  return false;
}

/// The kernel's list covers every user, but names who took a lock, who may have passed it on.
std::vector<ProcessInfo> lock_takers(const std::filesystem::path& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) != 0) return {};
  const std::string place =
      fmt::format("{:02x}:{:02x}:{}", major(file.st_dev), minor(file.st_dev), file.st_ino);
  std::vector<ProcessInfo> takers;
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    std::string kind;
    std::string skipped;
    std::string locked;
    std::uint32_t pid = 0;
    std::istringstream(line) >> skipped >> kind >> skipped >> skipped >> pid >> locked;
    if (kind != "FLOCK" || locked != place) continue;
    const ProcessInfo taker = process_info(pid);
    takers.push_back(taker.uid ? taker : ProcessInfo());
  }
  return takers;
}

}  // namespace

ProcessInfo process_info(std::uint32_t pid) {
  ProcessInfo process{.pid = pid};
  const std::string folder = fmt::format("/proc/{}", pid);
  if (struct stat owner{}; ::stat(folder.c_str(), &owner) == 0) process.uid = owner.st_uid;
  std::getline(std::ifstream(folder + "/comm"), process.name);
  return process;
}

std::vector<ProcessInfo> lock_holders(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path file = std::filesystem::canonical(path, error);
  if (error) return {};
  std::vector<ProcessInfo> holders;
  for (const std::filesystem::path& process : proc_entries("/proc")) {
    const auto pid = parse_unsigned(process.filename().native());
    if (pid && has_locked(process, file)) {
      holders.push_back(process_info(static_cast<std::uint32_t>(*pid)));
    }
  }
  return holders.empty() ? lock_takers(file) : holders;
}

std::string to_string(const ProcessInfo& process) {
  std::vector<std::string> facts;
  if (!process.name.empty()) facts.push_back(printable(process.name));
  if (process.uid) facts.push_back(fmt::format("uid {}", *process.uid));
  return (process.pid != 0 ? fmt::format("process {}", process.pid) : "another process") +
         (facts.empty() ? "" : " (" + join(facts) + ")");
}

std::string to_string(const std::vector<ProcessInfo>& processes) {
  std::vector<std::string> names;
  for (const ProcessInfo& process : processes) names.push_back(to_string(process));
  return names.empty() ? to_string(ProcessInfo()) : join(names);
}

}  // namespace calrt
