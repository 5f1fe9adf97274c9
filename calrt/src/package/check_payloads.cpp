#include <algorithm>
#include <set>

#include "files/input_file.h"
#include "package/checks.h"
#include "package/image_file.h"
#include "package/payload_name.h"
#include "package/skipped_entries.h"
#include "support/checked.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::string_view kCopyAgain = "copy it again from the compiler's output";

constexpr FindingKind kPathEscape{Severity::Error, "path_escape",
                                  "use a name inside the package, which may be a symbolic link"};
constexpr FindingKind kMissingProgram{Severity::Error, "missing_file", kCopyAgain};
constexpr FindingKind kMissingWeights{
    Severity::Error, "missing_file",
    "copy it into the package, or say where it is with weight_files (--parameters)"};
constexpr FindingKind kUnreadableFile{Severity::Error, "unreadable_file",
                                      "put a regular file there that you may read"};
constexpr FindingKind kGitLfsPointer{Severity::Error, "git_lfs_pointer", "run 'git lfs pull'"};
constexpr FindingKind kShortFile{Severity::Error, "short_file", kCopyAgain};
constexpr FindingKind kNotElf{Severity::Error, "not_elf", kCopyAgain};
constexpr FindingKind kPiecePastEnd{
    Severity::Error, "piece_past_end",
    "the file is cut short or belongs to another build, so copy it again"};

constexpr FindingKind kDamagedImage{Severity::Warning, "damaged_image", kCopyAgain};
constexpr FindingKind kSkippedEntry{
    Severity::Warning, "skipped_entry",
    "if it is a submodel, the package lacks that graph; mend it or remove it"};

struct Payload {
  std::uint64_t size = 0;
  ImageFile image;
};

/// Empty, with a finding, if the file is not there to be deployed. An image needs `images`.
std::optional<Payload> probe_payload(const std::filesystem::path& path, const std::string& name,
                                     Place place, const FindingKind& missing, FindingList& findings,
                                     ImageReader* images = nullptr) {
  std::error_code error;
  if (std::filesystem::status(path, error).type() == std::filesystem::file_type::not_found) {
    findings.add(missing, place, "{} is {}", quote(name),
                 std::filesystem::is_symlink(path, error) ? "a link to nothing" : "missing");
    return std::nullopt;
  }
  try {
    const InputFile file(path);
    if (file.is_git_lfs_pointer()) {
      findings.add(kGitLfsPointer, place, "{} is a Git LFS pointer, not the file itself",
                   quote(name));
      return std::nullopt;
    }
    return Payload{file.size(), images != nullptr ? images->read(file) : ImageFile()};
  } catch (const Error& failure) {
    // The error reads "PATH: REASON; ADVICE", and a finding has a name and a remedy of its own.
    std::string_view reason = failure.what();
    reason.remove_prefix(std::min(reason.size(), path.native().size() + 2));
    findings.add(kUnreadableFile, place, "{}: {}", quote(name), reason.substr(0, reason.find(';')));
    return std::nullopt;
  }
}

bool check_confined(const std::string& name, Place place, FindingList& findings) {
  if (!leads_out_of_package(name)) return true;
  findings.add(kPathEscape, place, "the name {} leads out of the package", quote(name));
  return false;
}

std::optional<Payload> probe_weights(const Calbin& package, const WeightPiece& piece,
                                     FindingList& findings) {
  const Place place{kModelManifest, piece.line};
  if (!check_confined(piece.file, place, findings)) return std::nullopt;
  const std::filesystem::path path = package.path_of(piece);
  const bool supplied = package.weight_files.contains(piece.file);
  return probe_payload(path, supplied ? path.string() : piece.file, place, kMissingWeights,
                       findings);
}

void check_weight_files(const Calbin& package, FindingList& findings) {
  std::map<std::string_view, std::optional<Payload>> files;
  for (const WeightPiece& piece : package.weights) {
    const auto [file, is_new] = files.try_emplace(piece.file);
    if (is_new) file->second = probe_weights(package, piece, findings);
    const auto end = checked_add(piece.offset, piece.range.size);
    if (!end) {
      findings.add(kOverflow, {kModelManifest, piece.line},
                   "the piece of {} ends at a file offset that does not fit 64 bits",
                   quote(piece.file));
    } else if (file->second && *end > file->second->size) {
      findings.add(kPiecePastEnd, {kModelManifest, piece.line}, "{} has {} and this piece needs {}",
                   quote(piece.file), count_of(file->second->size, "byte"), *end);
    }
  }
}

void check_program_file(const std::filesystem::path& path, const Program& program, Place place,
                        ImageReader& images, FindingList& findings) {
  const bool is_image = program.kind == ProgramKind::Image;
  const auto payload = probe_payload(path, program.file, place, kMissingProgram, findings,
                                     is_image ? &images : nullptr);
  if (!payload) return;
  // A preload stream is optional, so nothing says that it may not be empty.
  if (payload->size == 0 && program.kind != ProgramKind::PreloadStream) {
    findings.add(kShortFile, place, "{} is empty", quote(program.file));
  } else if (is_image && !payload->image.has_magic()) {
    findings.add(kNotElf, place, "the image {} does not start with the ELF magic bytes",
                 quote(program.file));
  } else if (!payload->image.damage.empty()) {
    findings.add(kDamagedImage, place, "the image {} is no whole ELF file: {}", quote(program.file),
                 payload->image.damage);
  }
}

void check_program_files(const Calbin& package, const Submodel& submodel, ImageReader& images,
                         FindingList& findings) {
  const std::string manifest = submodel.manifest();
  if (!check_confined(submodel.name, {manifest}, findings)) return;
  std::set<std::string_view> seen;
  for (const Program& program : submodel.programs) {
    const Place place{manifest, program.line};
    if (seen.insert(program.file).second && check_confined(program.file, place, findings)) {
      check_program_file(package.path_of(submodel, program), program, place, images, findings);
    }
  }
}

}  // namespace

void check_payloads(const Calbin& package, FindingList& findings) {
  check_weight_files(package, findings);
  ImageReader images;
  for (const Submodel& submodel : package.submodels) {
    check_program_files(package, submodel, images, findings);
  }
  for (const SkippedEntry& entry : skipped_entries(package)) {
    findings.add(kSkippedEntry, {entry.name}, "{} is {}", quote(entry.name), entry.reason);
  }
}

}  // namespace calrt
