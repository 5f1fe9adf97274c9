#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "calrt/address.h"
#include "calrt/data_type.h"
#include "calrt/finding.h"
#include "calrt/settings.h"

// A package as plain values. Each record's `line` is its line in its manifest, from 1.
namespace calrt {

inline constexpr std::string_view kModelManifest = "model_memory_reserved_info.txt";
inline constexpr std::string_view kSubmodelManifest = "submodel_memory_reserved_info.txt";
inline constexpr std::string_view kSettingsFile = "calrt.json";

enum class MemoryKind : std::uint8_t { Dram, Sram, Sync };

/// "dram", "sram" or "sync".
std::string_view to_string(MemoryKind kind);

/// Addresses that the package may use, on each of its chiplets.
struct Reservation {
  MemoryKind kind = MemoryKind::Dram;
  AddressRange range;
  std::uint32_t line = 0;
};

/// The bytes of `file` from `offset` on go to `range` on each of `chips`.
struct WeightPiece {
  std::string file;
  std::uint64_t offset = 0;
  AddressRange range;
  ChipMask chips;
  std::uint32_t line = 0;
};

enum class ProgramKind : std::uint8_t {
  Image,          ///< A compute core's ELF image.
  Stream,         ///< A command stream.
  PreloadStream,  ///< A pld_*.bin stream, found by name and not in the manifest.
};

/// A file of a submodel that goes to the device as it is.
struct Program {
  ProgramKind kind = ProgramKind::Image;
  std::string file;  ///< Relative to the submodel's folder.
  ChipMask chips;
  std::optional<Slot> slot;  ///< Streams whose name says it.
  std::string location;      ///< Images.
  std::uint32_t line = 0;    ///< 0 for a PreloadStream.
};

/// An input control register.
struct Csr {
  std::string name;
  std::uint64_t offset = 0;
  std::uint32_t line = 0;
};

struct Tensor {
  std::string name;
  std::vector<std::uint64_t> shape;
  DataType type = DataType::Unknown;
  std::string type_name;                     ///< As the manifest spells it.
  std::array<std::uint64_t, 2> addresses{};  ///< Ping, pong.
  std::uint64_t byte_size = 0;
  std::uint32_t line = 0;

  AddressRange range(Slot slot) const { return {addresses[slot == Slot::Ping ? 0 : 1], byte_size}; }
};

/// A line that the loader does not know. It is kept and warned about.
struct UnknownLine {
  std::string text;
  std::uint32_t line = 0;
};

/// One compiled graph.
struct Submodel {
  std::string name;  ///< Its folder's name.
  std::string architecture;
  std::string type;
  std::uint32_t batch_size = 0;
  std::uint64_t workload_bytes = 0;
  std::string chip_mode;           ///< "schip" or "mchip".
  std::vector<std::string> units;  ///< "cpu", "ccu".
  std::string stack_location;
  std::vector<Program> programs;
  std::vector<Csr> csrs;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<UnknownLine> unknown_lines;

  /// The chiplets of all its programs.
  ChipMask chips() const;
  /// Where its tensors live: its lowest chiplet, or 0 if it names none.
  std::uint32_t tensor_chip() const;
  /// Its manifest's path, relative to the package.
  std::string manifest() const;
};

/// A compiled model: the manifests and calrt.json, without any payload.
struct Calbin {
  std::filesystem::path root;
  std::string compiler_version;
  std::vector<std::string> targets;
  std::uint64_t device_memory_required_mb = 0;  ///< Shown, never enforced.
  std::string architecture;
  std::string type;
  std::uint32_t batch_size = 0;
  std::uint32_t max_sequence_length = 0;
  std::uint32_t layer_count = 0;
  std::uint32_t head_count = 0;
  std::uint32_t dimension = 0;
  std::vector<Reservation> reservations;
  std::vector<WeightPiece> weights;
  std::vector<UnknownLine> unknown_lines;
  std::vector<Submodel> submodels;  ///< In name order.

  Settings settings;                      ///< From calrt.json.
  std::vector<std::string> unknown_keys;  ///< Of calrt.json.
  /// Weight files that lie elsewhere, by their name in the manifest. The caller fills this in.
  std::map<std::string, std::filesystem::path> weight_files;

  /// Null if there is none of that name.
  const Submodel* find_submodel(std::string_view name) const;
  /// The chiplets of all its weights and submodels.
  ChipMask chips() const;
  /// Where a payload is. BadPackage if its name leads out of the package.
  std::filesystem::path path_of(const WeightPiece& piece) const;
  std::filesystem::path path_of(const Submodel& submodel, const Program& program) const;
};

/// Reads a package's manifests and calrt.json, and no payload. Throws BadPackage, with file and
/// line, for a known line that is malformed, and says what to point at if `root` is no package.
Calbin load_calbin(const std::filesystem::path& root);

/// Every finding about the package's structure and payload files, in file and line order. Reads
/// only the sizes and first bytes of payloads, and throws for none of them.
std::vector<Finding> check_calbin(const Calbin& package);

}  // namespace calrt
