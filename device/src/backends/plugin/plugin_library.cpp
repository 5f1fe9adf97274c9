#include "backends/plugin/plugin_library.h"

#include <dlfcn.h>
#include <elf.h>

#include <algorithm>
#include <cstring>

#include "files/input_file.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt {
namespace {

#if defined(__aarch64__)
constexpr Elf64_Half kHostMachine = EM_AARCH64;
#else
constexpr Elf64_Half kHostMachine = EM_X86_64;
#endif

/// dlopen() calls a library for another processor missing, and ends the process with SIGBUS on one
/// that is cut short.
void check_library_file(const std::filesystem::path& path) {
  const InputFile file(path, ErrorCode::DeviceUnavailable);
  const auto refuse = [&](std::string_view problem) {
    fail(ErrorCode::DeviceUnavailable, "{}: {}", path.string(), problem);
  };
  file.refuse_git_lfs_pointer();
  Elf64_Ehdr header{};
  if (file.size() >= sizeof(header)) file.read_at(0, std::as_writable_bytes(std::span(&header, 1)));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    refuse("is not a shared library; give the .so file of a CALRT plugin");
  }
  if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != kHostMachine) {
    refuse("is built for another processor; build the plugin for this one");
  }
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    file.read_at(header.e_phoff + i * sizeof(segment),
                 std::as_writable_bytes(std::span(&segment, 1)));
    if (segment.p_offset > file.size() || segment.p_filesz > file.size() - segment.p_offset) {
      refuse("is cut short; copy or build it again");
    }
  }
}

}  // namespace

calrt_plugin load_plugin(const std::filesystem::path& path) {
  check_library_file(path);
  // Absolute, or dlopen() would search the system's folders for a bare name.
  void* library = ::dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) {
    fail(ErrorCode::DeviceUnavailable,
         "{}: cannot be loaded: {}; check with ldd that the libraries it needs are installed",
         path.string(), printable(::dlerror()));
  }
  void* entry = ::dlsym(library, "calrt_plugin_entry");
  if (entry == nullptr) {
    ::dlclose(library);
    fail(ErrorCode::DeviceUnavailable,
         "{}: is no CALRT plugin: it does not export calrt_plugin_entry; give a library that "
         "implements calrt/device/plugin.h",
         path.string());
  }
  return check_plugin_table(reinterpret_cast<decltype(&calrt_plugin_entry)>(entry)(),
                            path.string());
}

calrt_plugin check_plugin_table(const calrt_plugin* table, const std::string& source) {
  if (table == nullptr) {
    fail(ErrorCode::DeviceUnavailable, "{}: calrt_plugin_entry returned null, not its table",
         source);
  }
  if (table->abi_version != CALRT_PLUGIN_ABI_VERSION) {
    fail(ErrorCode::DeviceUnavailable,
         "{}: has plugin ABI version {}, and this CALRT needs version {}; build it against this "
         "CALRT's calrt/device/plugin.h",
         source, table->abi_version, CALRT_PLUGIN_ABI_VERSION);
  }
  if (table->struct_size < offsetof(calrt_plugin, read_strided) ||
      table->struct_size % alignof(calrt_plugin) != 0) {
    fail(ErrorCode::DeviceUnavailable,
         "{}: its table has a struct_size of {}; set it to sizeof(calrt_plugin)", source,
         table->struct_size);
  }
  calrt_plugin copy{};
  std::memcpy(&copy, table, std::min(table->struct_size, sizeof(copy)));
  const std::pair<const char*, bool> required[] = {{"name", copy.name && *copy.name},
                                                   {"open", copy.open},
                                                   {"close", copy.close},
                                                   {"attach", copy.attach},
                                                   {"load", copy.load},
                                                   {"write", copy.write},
                                                   {"read", copy.read},
                                                   {"submit", copy.submit},
                                                   {"wait", copy.wait},
                                                   {"reset_row", copy.reset_row},
                                                   {"reset", copy.reset}};
  std::vector<std::string> missing;
  for (const auto& [name, is_present] : required) {
    if (!is_present) missing.emplace_back(name);
  }
  if (!missing.empty()) {
    fail(ErrorCode::DeviceUnavailable,
         "{}: its table lacks {}; a plugin must fill in each of these", source, join(missing));
  }
  return copy;
}

}  // namespace calrt
