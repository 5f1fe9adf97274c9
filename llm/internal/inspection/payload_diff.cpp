#include "inspection/payload_diff.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <map>

#include "inspection/contents.h"

namespace calrt {
namespace {

constexpr std::uint64_t kCompareBlockBytes = std::uint64_t{256} << 10;

struct NamedPayload {
  /// Says where it is, or throws if its name leads out of the package.
  std::function<std::filesystem::path()> locate;
  bool is_image = false;
};

std::map<std::string, NamedPayload> payloads_of(const Calbin& package, const Calbin& named_as) {
  std::map<std::string, NamedPayload> payloads;
  for (const WeightPiece& piece : package.weights) {
    payloads.emplace(piece.file, NamedPayload{[&] { return package.path_of(piece); }});
  }
  for (const Submodel& submodel : package.submodels) {
    const bool paired = have_one_graph_each(package, named_as);
    const std::string& folder = paired ? named_as.submodels[0].name : submodel.name;
    for (const Program& program : submodel.programs) {
      payloads.emplace(folder + '/' + program.file,
                       NamedPayload{[&] { return package.path_of(submodel, program); },
                                    program.kind == ProgramKind::Image});
    }
  }
  return payloads;
}

/// `size` bytes of a file, from `offset` on.
struct FileSpan {
  const InputFile& file;
  std::uint64_t offset;
  std::uint64_t size;
};

void compare_bytes(const FileSpan& before, const FileSpan& after, ByteChange& change) {
  const std::uint64_t common = std::min(before.size, after.size);
  std::vector<std::byte> old_bytes;
  std::vector<std::byte> new_bytes;
  for (std::uint64_t offset = 0; offset < common; offset += old_bytes.size()) {
    old_bytes.resize(std::min(common - offset, kCompareBlockBytes));
    new_bytes.resize(old_bytes.size());
    before.file.read_at(before.offset + offset, old_bytes);
    after.file.read_at(after.offset + offset, new_bytes);
    if (std::memcmp(old_bytes.data(), new_bytes.data(), old_bytes.size()) == 0) continue;
    if (!change.first_difference) {
      const auto at = std::ranges::mismatch(old_bytes, new_bytes).in1 - old_bytes.begin();
      change.first_difference = offset + static_cast<std::uint64_t>(at);
    }
    std::uint32_t differing = 0;
    for (std::size_t i = 0; i < old_bytes.size(); ++i) {
      differing += old_bytes[i] != new_bytes[i] ? 1 : 0;
    }
    change.differing_bytes += differing;
  }
}

std::vector<HeaderChange> those_that_differ(std::vector<HeaderChange> fields) {
  std::erase_if(fields, [](const HeaderChange& field) { return field.before == field.after; });
  return fields;
}

std::vector<SectionChange> compare_sections(const InputFile& old_file,
                                            const std::vector<ElfSection>& before,
                                            const InputFile& new_file,
                                            const std::vector<ElfSection>& after) {
  // Sections of one name are matched in their order.
  std::multimap<std::string_view, const ElfSection*> unmatched;
  for (const ElfSection& section : after) unmatched.emplace(section.name, &section);
  std::vector<SectionChange> changes;
  for (const ElfSection& was : before) {
    SectionChange change{was.name, {.size_before = was.size}};
    if (const auto match = unmatched.lower_bound(was.name);
        match != unmatched.end() && match->first == was.name) {
      const ElfSection& now = *match->second;
      unmatched.erase(match);
      change.bytes.size_after = now.size;
      compare_bytes({old_file, was.offset, was.stored_bytes()},
                    {new_file, now.offset, now.stored_bytes()}, change.bytes);
      change.header = those_that_differ({{"address", was.address, now.address},
                                         {"type", was.type, now.type},
                                         {"flags", was.flags, now.flags}});
    }
    if (change.bytes.any() || !change.header.empty()) changes.push_back(std::move(change));
  }
  for (const auto& [name, added] : unmatched)
    changes.push_back({added->name, {.size_after = added->size}});
  return changes;
}

class PayloadComparer {
 public:
  void compare(const InputFile& before, const InputFile& after, bool is_image,
               PayloadChange& change) {
    if (std::error_code error; std::filesystem::equivalent(before.path(), after.path(), error)) {
      return;
    }
    compare_bytes({before, 0, before.size()}, {after, 0, after.size()}, change.bytes);
    if (!is_image || !change.bytes.any()) return;
    const auto was = old_images_.read(before).elf;
    const auto now = new_images_.read(after).elf;
    if (!was || !now || !was->sections || !now->sections) return;
    change.elf = ElfChange{those_that_differ({{"entry", was->entry, now->entry},
                                              {"machine", was->machine, now->machine},
                                              {"bits", was->bits, now->bits},
                                              {"big_endian", was->big_endian, now->big_endian}}),
                           compare_sections(before, *was->sections, after, *now->sections)};
  }

 private:
  ImageReader old_images_;
  ImageReader new_images_;
};

}  // namespace

PayloadDiff diff_payloads(const Calbin& before, const Calbin& after) {
  PayloadDiff diff;
  PayloadComparer comparer;
  const auto after_payloads = payloads_of(after, before);
  for (const auto& [name, payload] : payloads_of(before, before)) {
    const auto counterpart = after_payloads.find(name);
    if (counterpart == after_payloads.end()) continue;  // The manifests' changes show it.
    const auto old_file = open_payload(payload.locate);
    const auto new_file = open_payload(counterpart->second.locate);
    PayloadChange change{name};
    if (old_file) change.bytes.size_before = old_file->size();
    if (new_file) change.bytes.size_after = new_file->size();
    if (old_file && new_file) comparer.compare(*old_file, *new_file, payload.is_image, change);
    if (!old_file && !new_file) diff.not_compared.push_back(name);
    if (change.bytes.any()) diff.changes.push_back(std::move(change));
  }
  return diff;
}

}  // namespace calrt
