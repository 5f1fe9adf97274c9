#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "calrt/calbin.h"

// Synthetic packages for tests: real manifests around placeholder payloads, to run on the fake
// device. The same options always give the same bytes.
namespace calrt {

struct TensorSpec {
  std::string name;
  std::vector<std::uint64_t> shape;
  DataType type = DataType::F32;
};

struct GraphSpec {
  std::string name;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  std::vector<std::string> csrs;
  std::string type = "generic";  ///< The manifest's smodel_type.
};

struct PackageSpec {
  std::vector<GraphSpec> graphs;
  std::uint32_t chips = 1;
  bool shared_slots = false;          ///< Ping and pong have one address, so jobs cannot overlap.
  std::uint64_t weight_bytes = 4096;  ///< On each chiplet; 0 for no weight files.
  std::uint32_t batch_size = 1;
  std::uint32_t max_sequence_length = 1;
  Settings settings;  ///< Goes to calrt.json.
};

/// Writes a package of any graphs into `folder`, which is made if it is missing, and loads it.
/// A synthetic package already there is replaced, and other files stay. InvalidArgument, with
/// nothing written, if the folder holds any other package or the spec would give an invalid one.
Calbin build_package(const std::filesystem::path& folder, const PackageSpec& spec);

enum class LanguageGraphs : std::uint8_t {
  PrefillAndDecode,  ///< Named "prefill" and "decode".
  DecodeOnly,
  /// One graph named "forward", whose output follows `prefill_logits`. Its inputs have a word for
  /// each KV row, so its chunk can be as large as `kv_rows` whatever `prefill_chunk` says.
  Forward,
};

struct LogitsSpec {
  bool tiled = false;
  DataType type = DataType::Bf16;  ///< Bf16 or F32.
  /// Columns beyond the vocabulary. A tiled width is then rounded up to whole tiles.
  std::uint32_t padding = 0;
};

struct LanguagePackageSpec {
  std::uint32_t vocabulary = 1000;
  std::uint32_t context_length = 256;
  std::uint32_t prefill_chunk = 16;
  std::uint32_t kv_rows = 1;
  std::uint32_t chips = 1;
  LanguageGraphs graphs = LanguageGraphs::PrefillAndDecode;
  LogitsSpec prefill_logits;
  LogitsSpec decode_logits;
  bool row_per_token = false;           ///< Of a flat prefill output. A tiled one always has it.
  DataType token_type = DataType::I32;  ///< Of tokens and positions: a 32 or 64-bit integer.
  bool shared_slots = false;
  /// Declares the logits as plain 32-bit words, as the vendor's compiler often does. They must be
  /// flat and of one type, and the padding becomes scratch after the last row.
  bool untyped_output = false;
  /// The graphs take a temperature and give a token, of `token_type`, in place of logits.
  bool samples_on_device = false;
  bool rewindable = false;
  std::uint64_t weight_bytes = 4096;  ///< On each chiplet.
};

/// The graphs and settings of a language model, to be changed before build_package().
/// InvalidArgument if no package can meet `spec`.
PackageSpec to_package_spec(const LanguagePackageSpec& spec);

/// build_package() of to_package_spec().
Calbin build_language_package(const std::filesystem::path& folder,
                              const LanguagePackageSpec& spec = {});

}  // namespace calrt
