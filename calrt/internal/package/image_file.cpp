#include "package/image_file.h"

#include <elf.h>

#include <algorithm>
#include <array>
#include <bit>
#include <string_view>

#include <fmt/format.h>

#include "text/text.h"

namespace calrt {
namespace {

/// Thrown only inside this file.
struct ImageDamage {
  std::string reason;
};

template <typename Header, typename Segment, typename Section>
class ElfParser {
 public:
  ElfParser(const InputFile& file, bool big_endian, std::uint64_t& room)
      : file_(file), big_endian_(big_endian), room_(room) {}

  ElfImage parse() {
    const auto header = read_one<Header>(0, "the ELF header");
    check_segments(header);
    return {.bits = sizeof header.e_entry * 8,
            .big_endian = big_endian_,
            .machine = native(header.e_machine),
            .entry = native(header.e_entry),
            .sections = read_sections(header)};
  }

 private:
  template <typename Number>
  Number native(Number stored) const {
    auto bytes = std::bit_cast<std::array<std::byte, sizeof stored>>(stored);
    if (big_endian_ != (std::endian::native == std::endian::big)) std::ranges::reverse(bytes);
    return std::bit_cast<Number>(bytes);
  }

  void require_inside(std::uint64_t offset, std::uint64_t count, std::uint64_t bytes_each,
                      std::string_view what) const {
    if (count == 0) return;
    if (offset <= file_.size() && count <= (file_.size() - offset) / bytes_each) return;
    throw ImageDamage{
        fmt::format("it has {}, and ends before {} does", count_of(file_.size(), "byte"), what)};
  }

  template <typename Record>
  Record read_one(std::uint64_t offset, std::string_view what) const {
    require_inside(offset, 1, sizeof(Record), what);
    Record record{};
    file_.read_at(offset, std::as_writable_bytes(std::span(&record, 1)));
    return record;
  }

  /// Empty if the package has no room left for it.
  template <typename Record>
  std::optional<std::vector<Record>> read_table(std::uint64_t offset, std::uint64_t count,
                                                std::uint64_t bytes_each, std::string_view what) {
    if (count == 0) return std::vector<Record>();
    if (bytes_each != sizeof(Record)) {
      throw ImageDamage{fmt::format("the entries of {} have {}, not {}", what,
                                    count_of(bytes_each, "byte"), sizeof(Record))};
    }
    require_inside(offset, count, bytes_each, what);
    if (count * bytes_each > room_) return std::nullopt;
    room_ -= count * bytes_each;
    std::vector<Record> table(count);
    file_.read_at(offset, std::as_writable_bytes(std::span(table)));
    return table;
  }

  void check_segments(const Header& header) {
    const auto segments = read_table<Segment>(native(header.e_phoff), native(header.e_phnum),
                                              native(header.e_phentsize), "the segment table");
    if (!segments) return;
    for (const Segment& segment : *segments) {
      require_inside(native(segment.p_offset), native(segment.p_filesz), 1, "a segment");
    }
  }

  std::optional<std::vector<ElfSection>> read_sections(const Header& header) {
    constexpr std::string_view kTable = "the section table";
    const std::uint64_t offset = native(header.e_shoff);
    if (offset == 0) return std::vector<ElfSection>();
    // The first entry is no section. It holds the two numbers that the header has no room for.
    const auto first = read_one<Section>(offset, kTable);
    const std::uint64_t count =
        header.e_shnum != 0 ? native(header.e_shnum) : native(first.sh_size);
    const std::uint32_t names_index =
        native(header.e_shstrndx) != SHN_XINDEX ? native(header.e_shstrndx) : native(first.sh_link);

    const auto table = read_table<Section>(offset, count, native(header.e_shentsize), kTable);
    if (!table) return std::nullopt;
    if (names_index == SHN_UNDEF) return list_sections(*table, {});
    if (names_index >= count) throw ImageDamage{"its section names are in a section that it lacks"};
    const Section& holder = (*table)[names_index];
    const auto names = read_table<char>(native(holder.sh_offset), native(holder.sh_size), 1,
                                        "the table of section names");
    if (!names) return std::nullopt;
    return list_sections(*table, {names->data(), names->size()});
  }

  std::vector<ElfSection> list_sections(const std::vector<Section>& table,
                                        std::string_view names) const {
    std::vector<ElfSection> sections;
    std::uint64_t unclaimed = file_.size();
    for (const Section& entry : table) {
      if (native(entry.sh_type) == SHT_NULL) continue;
      const std::string_view name = names.substr(
          std::min<std::size_t>(native(entry.sh_name), names.size()), kMaxSectionNameBytes);
      ElfSection section{std::string(name.substr(0, name.find('\0'))),
                         native(entry.sh_type),
                         native(entry.sh_flags),
                         native(entry.sh_addr),
                         native(entry.sh_offset),
                         native(entry.sh_size)};
      require_inside(section.offset, section.stored_bytes(), 1,
                     "the section " + quote(section.name));
      // So whoever reads every section reads no more than the file.
      if (section.stored_bytes() > unclaimed) throw ImageDamage{"its sections overlap"};
      unclaimed -= section.stored_bytes();
      sections.push_back(std::move(section));
    }
    return sections;
  }

  const InputFile& file_;
  bool big_endian_;
  std::uint64_t& room_;
};

ElfImage parse_elf(const InputFile& file, std::string_view start, std::uint64_t& room) {
  if (start.size() == SELFMAG) throw ImageDamage{"it has only the four magic bytes"};
  if (start.size() < EI_NIDENT) throw ImageDamage{"it ends before the ELF header does"};
  const bool big_endian = start[EI_DATA] == ELFDATA2MSB;
  if (!big_endian && start[EI_DATA] != ELFDATA2LSB) {
    throw ImageDamage{"its header names no byte order"};
  }
  if (start[EI_CLASS] == ELFCLASS32) {
    return ElfParser<Elf32_Ehdr, Elf32_Phdr, Elf32_Shdr>(file, big_endian, room).parse();
  }
  if (start[EI_CLASS] == ELFCLASS64) {
    return ElfParser<Elf64_Ehdr, Elf64_Phdr, Elf64_Shdr>(file, big_endian, room).parse();
  }
  throw ImageDamage{"its header says neither 32 nor 64 bits"};
}

/// No ELF file has a space after the magic bytes, where its class is 1 or 2.
std::string_view stand_in_word(std::string_view start) {
  if (start.substr(SELFMAG, 1) != " ") return {};
  start.remove_prefix(SELFMAG + 1);
  return start.substr(0, start.find_first_not_of("abcdefghijklmnopqrstuvwxyz-"));
}

}  // namespace

std::uint64_t ElfSection::stored_bytes() const { return type == SHT_NOBITS ? 0 : size; }

ImageFile ImageReader::read(const InputFile& file) {
  std::string start(std::min<std::uint64_t>(file.size(), 32), '\0');
  file.read_at(0, std::as_writable_bytes(std::span(start)));
  if (!start.starts_with(ELFMAG)) return {};
  if (const std::string_view word = stand_in_word(start); !word.empty()) {
    return {.stand_in = std::string(word)};
  }
  try {
    return {.elf = parse_elf(file, start, room_)};
  } catch (const ImageDamage& damage) {
    return {.damage = damage.reason};
  }
}

}  // namespace calrt
