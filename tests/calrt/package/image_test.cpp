#include <elf.h>

#include <algorithm>
#include <cstring>
#include <random>
#include <utility>

#include "calrt/calbin.h"
#include "harness/check.h"
#include "harness/paths.h"
#include "harness/sample_package.h"
#include "package/image_file.h"

namespace calrt::test {
namespace {

/// A little-endian image whose header and section table a test can change.
struct EditedElf {
  EditedElf() {
    std::memcpy(&header, bytes.data(), sizeof header);
    table_offset = header.e_shoff;
    sections.resize(header.e_shnum);
    std::memcpy(sections.data(), &bytes[table_offset], sections.size() * sizeof(Elf64_Shdr));
  }

  ImageFile read() {
    bytes.resize(table_offset + sections.size() * sizeof(Elf64_Shdr));
    std::memcpy(bytes.data(), &header, sizeof header);
    std::memcpy(&bytes[table_offset], sections.data(), bytes.size() - table_offset);
    return reader.read(InputFile(folder.write("image", bytes)));
  }

  std::string bytes = read_file(source_path("testdata/images/64-little.elf"));
  Elf64_Ehdr header{};
  std::size_t table_offset = 0;
  std::vector<Elf64_Shdr> sections;
  Scratch folder;
  ImageReader reader;
};

TEST_CASE("an image that is cut short anywhere after its magic bytes gets a warning") {
  const SamplePackage sample;
  const Calbin package = load_calbin(sample.root());
  const auto findings_with = [&](std::string_view image) {
    sample.write("decode/ccu0_chip0.elf", image);
    return check_calbin(package);
  };
  CHECK_CONTAINS(findings_with("\177ELF").at(0).message, "only the four magic bytes");
  for (const char* name : {"testdata/images/32-big.elf", "testdata/images/64-little.elf"}) {
    const std::string whole = read_file(source_path(name));
    CHECK(findings_with(whole).empty());
    for (std::size_t size = whole.size() - 1; size >= 4; size -= size > 70 ? 37 : 3) {
      CAPTURE(size);
      const std::vector<Finding> findings = findings_with(whole.substr(0, size));
      REQUIRE(findings.size() == 1);
      CHECK(findings[0].code == "damaged_image");
      CHECK(findings[0].severity == Severity::Warning);
    }
  }
  CHECK(findings_with(std::string("\177ELF") + std::string(99, '\0')).size() == 1);
  CHECK(findings_with("\177ELF synthetic decode/ccu0_chip0.elf\n").empty());
}

TEST_CASE("whatever bytes are changed, a section that is listed lies inside the file") {
  const Scratch folder;
  std::mt19937 random(11);
  int listed = 0;
  for (const char* name : {"testdata/images/32-little.elf", "testdata/images/64-big.elf"}) {
    const std::string whole = read_file(source_path(name));
    for (int round = 0; round < 1000; ++round) {
      std::string bytes = whole;
      for (int i = 0; i < 6; ++i) bytes[random() % bytes.size()] = static_cast<char>(random());
      const auto elf = ImageReader().read(InputFile(folder.write("image", bytes))).elf;
      if (!elf) continue;
      ++listed;
      CHECK(std::ranges::all_of(elf->sections.value(), [&](const ElfSection& section) {
        return section.stored_bytes() == 0 ||
               AddressRange{0, bytes.size()}.contains({section.offset, section.size});
      }));
    }
  }
  CHECK((listed > 100 && listed < 1900));
}

TEST_CASE("an image's tables are not trusted") {
  EditedElf elf;
  SUBCASE("a section that wraps around") {
    elf.sections[1].sh_offset = ~std::uint64_t{0};
    CHECK_CONTAINS(elf.read().damage, "ends before the section '.text'");
  }
  SUBCASE("sections that cover the file many times") {
    elf.sections[1].sh_offset = elf.sections[2].sh_offset = 0;
    elf.sections[1].sh_size = elf.sections[2].sh_size = elf.bytes.size();
    CHECK_CONTAINS(elf.read().damage, "overlap");
  }
  SUBCASE("names in no section") {
    elf.header.e_shstrndx = 99;
    CHECK_CONTAINS(elf.read().damage, "section names");
  }
  SUBCASE("a name outside its table") {
    elf.sections[1].sh_name = ~0U;
    CHECK(elf.read().elf.value().sections.value().at(0).name.empty());
  }
  SUBCASE("a count whose size overflows") {
    elf.header.e_shnum = 0;
    elf.sections[0].sh_size = std::uint64_t{1} << 58;
    CHECK_CONTAINS(elf.read().damage, "the section table");
  }
  SUBCASE("no section table") {
    elf.header.e_shoff = 0;
    CHECK(elf.read().elf.value().sections.value().empty());
  }
  SUBCASE("more sections than the header can count, until the package's limit") {
    const std::size_t real = elf.sections.size() - 1;
    elf.sections.resize(70'000);
    elf.sections[0].sh_size = elf.sections.size();
    elf.sections[0].sh_link = std::exchange(elf.header.e_shstrndx, SHN_XINDEX);
    elf.header.e_shnum = 0;
    const auto sections = elf.read().elf.value().sections.value();
    CHECK(sections.size() == real);
    CHECK(sections.at(0).name == ".text");
    CHECK_FALSE(elf.read().elf.value().sections.has_value());
  }
}

}  // namespace
}  // namespace calrt::test
