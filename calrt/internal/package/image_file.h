#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "files/input_file.h"

namespace calrt {

/// Of the ELF tables and section names of all the images of a package. A real image's have 1 KiB.
inline constexpr std::uint64_t kMaxImageTableBytes = std::uint64_t{8} << 20;
inline constexpr std::size_t kMaxSectionNameBytes = 255;

struct ElfSection {
  std::string name;
  std::uint32_t type = 0;   ///< An SHT_ value of <elf.h>.
  std::uint64_t flags = 0;  ///< SHF_ bits.
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  /// How many bytes from `offset` on it has in the file: none for one such as .bss.
  std::uint64_t stored_bytes() const;
};

struct ElfImage {
  std::uint32_t bits = 0;
  bool big_endian = false;
  std::uint32_t machine = 0;
  std::uint64_t entry = 0;
  /// In the file's order, and all inside it. Empty past kMaxImageTableBytes.
  std::optional<std::vector<ElfSection>> sections;
};

/// What an image is. One of the three is set, unless it lacks the ELF magic bytes.
struct ImageFile {
  std::optional<ElfImage> elf;
  /// An image with no code has the magic bytes, a space and a word: this one, such as "synthetic".
  std::string stand_in;
  /// Why it is neither, such as "its sections overlap".
  std::string damage;

  bool has_magic() const { return elf || !stand_in.empty() || !damage.empty(); }
};

/// Reads the headers of one package's images, within the limit that they share.
class ImageReader {
 public:
  /// Takes any bytes, and throws only if the file cannot be read.
  ImageFile read(const InputFile& file);

 private:
  std::uint64_t room_ = kMaxImageTableBytes;
};

}  // namespace calrt
