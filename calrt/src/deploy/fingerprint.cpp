#include "deploy/fingerprint.h"

#include <sys/stat.h>
#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // The same hash with the widest vectors, at twice the speed.
#endif

#include <algorithm>
#include <memory>
#include <set>

#include "deploy/weight_source.h"
#include "files/input_file.h"
#include "package/describe.h"
#include "support/fail.h"

namespace calrt {
namespace {

class PackageHash {
 public:
  PackageHash() {
    if (!state_) throw std::bad_alloc();
    XXH3_128bits_reset(state_.get());
  }

  void add_bytes(std::span<const std::byte> bytes) {
    XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  }

  void add_numbers(std::initializer_list<std::uint64_t> numbers) {
    add_bytes(std::as_bytes(std::span(numbers.begin(), numbers.size())));
  }

  void add_text(std::string_view text) {
    add_numbers({text.size()});
    add_bytes(std::as_bytes(std::span(text)));
  }

  void add_content(const InputFile& file) {
    add_numbers({file.size()});
    for (std::uint64_t offset = 0; offset < file.size(); offset += buffer_.size()) {
      const auto part = std::span(buffer_).first(std::min(buffer_.size(), file.size() - offset));
      file.read_at(offset, part);
      add_bytes(part);
    }
  }

  void add_identity(const InputFile& file, FileMark mark) {
    struct stat status {};
    if (::fstat(file.descriptor(), &status) != 0) {
      fail(ErrorCode::Io, "cannot examine {}: {}", file.path().string(), system_message());
    }
    const timespec& time = mark == FileMark::WriteTime ? status.st_mtim : status.st_ctim;
    add_numbers({file.size(), status.st_dev, status.st_ino, static_cast<std::uint64_t>(time.tv_sec),
                 static_cast<std::uint64_t>(time.tv_nsec)});
  }

  std::string digest() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  XXH3_freeState};
  std::vector<std::byte> buffer_ = std::vector<std::byte>(256 << 10);
};

PackageHash hash_files(const Calbin& package, FileMark mark, bool with_weights) {
  const bool by_content = mark == FileMark::Content;
  PackageHash hash;
  std::set<std::filesystem::path> seen;
  const auto add_payload = [&](const std::filesystem::path& path) {
    if (!seen.insert(path).second) return;
    const InputFile file(path, ErrorCode::BadPackage);
    by_content ? hash.add_content(file) : hash.add_identity(file, mark);
  };
  const auto add_manifest = [&](std::string_view name) {
    // A package that was put together in memory has no manifest files.
    if (std::error_code ignored; !std::filesystem::exists(package.root / name, ignored)) return;
    hash.add_text(name);
    hash.add_content(InputFile(package.root / name, ErrorCode::BadPackage));
  };

  add_manifest(kModelManifest);
  add_manifest(kSettingsFile);
  for (const WeightPiece& piece : package.weights) {
    hash.add_text(piece.file);
    hash.add_text(piece.chips.to_string());
    hash.add_numbers({piece.offset, piece.range.address, piece.range.size});
    if (with_weights) add_payload(package.path_of(piece));
  }
  for (const Submodel& submodel : package.submodels) {
    add_manifest(submodel.manifest());
    if (by_content) require_programs_within_limit(package, submodel);
    for (const Program& program : submodel.programs)
      add_payload(package.path_of(submodel, program));
  }
  return hash;
}

}  // namespace

std::string fingerprint_package(const Calbin& package, FileMark mark) {
  return hash_files(package, mark, /*with_weights=*/true).digest();
}

std::string digest_package(const Calbin& package) {
  PackageHash hash = hash_files(package, FileMark::Content, /*with_weights=*/false);
  WeightSource(package, ParameterMode::Stream)
      .read([&](const WeightPiece&, std::uint64_t, std::span<const std::byte> bytes) {
        hash.add_bytes(bytes);
      });
  return hash.digest();
}

}  // namespace calrt
