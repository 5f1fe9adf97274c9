#include <fstream>
#include <string>

#include "calrt/runtime_stats.h"

namespace calrt {

// getrusage() would count the memory of the process that started this one.
std::uint64_t peak_host_memory() {
  std::ifstream status("/proc/self/status");
  std::uint64_t kibibytes = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kibibytes) break;
  }
  return kibibytes * 1024;
}

}  // namespace calrt
