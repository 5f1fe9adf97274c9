#include "registry/sysfs.h"

#include <fcntl.h>

#include <array>

#include "files/descriptor.h"
#include "text/text.h"

namespace calrt {

// Not an InputFile: sysfs gives every attribute the size of a page, whatever it holds.
std::string read_sysfs(const std::filesystem::path& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 512> text{};  // The longest is a USB string, of 126 UTF-16 units.
  const ssize_t size = file ? ::read(file.get(), text.data(), text.size()) : 0;
  return size > 0 ? std::string(trim({text.data(), static_cast<std::size_t>(size)})) : "";
}

}  // namespace calrt
