#include <algorithm>
#include <array>
#include <set>

#include "files/input_file.h"
#include "package/checks.h"
#include "package/payload_name.h"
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
    "copy it into the package, or say where it is with --parameters"};
constexpr FindingKind kUnreadableFile{Severity::Error, "unreadable_file",
                                      "put a regular file there that you may read"};
constexpr FindingKind kGitLfsPointer{Severity::Error, "git_lfs_pointer", "run 'git lfs pull'"};
constexpr FindingKind kShortFile{Severity::Error, "short_file", kCopyAgain};
constexpr FindingKind kNotElf{Severity::Error, "not_elf", kCopyAgain};
constexpr FindingKind kPiecePastEnd{
    Severity::Error, "piece_past_end",
    "the file is cut short or belongs to another build, so copy it again"};

constexpr std::array<char, 4> kElfMagic{'\x7F', 'E', 'L', 'F'};

struct Payload {
  std::uint64_t size = 0;
  std::array<char, kElfMagic.size()> start{};
};

/// Empty, with a finding, if the file is not there to be deployed.
std::optional<Payload> probe_payload(const std::filesystem::path& path, const std::string& name,
                                     Place place, const FindingKind& missing,
                                     FindingList& findings) {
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
    Payload payload{file.size()};
    if (payload.size >= payload.start.size()) {
      file.read_at(0, std::as_writable_bytes(std::span(payload.start)));
    }
    return payload;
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
                        FindingList& findings) {
  const auto payload = probe_payload(path, program.file, place, kMissingProgram, findings);
  if (!payload) return;
  // A preload stream is optional, so nothing says that it may not be empty.
  if (payload->size == 0 && program.kind != ProgramKind::PreloadStream) {
    findings.add(kShortFile, place, "{} is empty", quote(program.file));
  } else if (program.kind == ProgramKind::Image && payload->start != kElfMagic) {
    findings.add(kNotElf, place, "the image {} does not start with the ELF magic bytes",
                 quote(program.file));
  }
}

void check_program_files(const Calbin& package, const Submodel& submodel, FindingList& findings) {
  const std::string manifest = submodel.manifest();
  if (!check_confined(submodel.name, {manifest}, findings)) return;
  std::set<std::string_view> seen;
  for (const Program& program : submodel.programs) {
    const Place place{manifest, program.line};
    if (seen.insert(program.file).second && check_confined(program.file, place, findings)) {
      check_program_file(package.path_of(submodel, program), program, place, findings);
    }
  }
}

}  // namespace

void check_payloads(const Calbin& package, FindingList& findings) {
  check_weight_files(package, findings);
  for (const Submodel& submodel : package.submodels) {
    check_program_files(package, submodel, findings);
  }
}

}  // namespace calrt
