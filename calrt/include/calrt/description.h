#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "calrt/calbin.h"
#include "calrt/logits_layout.h"

// All that a device is told about a package. Plain values, so that they can cross a link.
namespace calrt {

/// Where weights go.
struct WeightRange {
  AddressRange range;
  ChipMask chips;
};

struct PackageDescription {
  std::string path;  ///< Absolute, on the host that runs the Runtime.
  /// Changes whenever a manifest or a payload file does. Empty means unknown, and matches nothing.
  std::string fingerprint;
  ChipMask chips;
  std::vector<AddressRange> reservations;  ///< The same on every chiplet.
  std::vector<WeightRange> weights;
};

/// The jobs that a language-model graph serves.
enum class GraphPhase : std::uint8_t {
  Prefill,  ///< One KV row a job; its tokens start at word 0.
  Decode,   ///< One token for any KV rows; row b uses word b.
  Both,     ///< A decode job when no row has more than one token, otherwise a prefill job.
};

/// The offsets of one KV row's control registers.
struct RowCsrs {
  std::uint64_t new_tokens = 0;    ///< cur_seq_len[b]: the row's tokens in this job, 0 if idle.
  std::uint64_t total_tokens = 0;  ///< past_kv_cur_seq_len[b]: its length after this job.
};

/// A graph that samples on the device. Both tensors use the same word as the logits' KV row would:
/// word 0 in a prefill job and word b in a decode job.
struct DeviceSampling {
  std::uint32_t temperature_input = 0;  ///< f32.
  std::uint32_t token_output = 0;       ///< A 32 or 64-bit integer.
};

/// The roles of a language-model graph's tensors, as indices into its inputs and outputs.
struct LanguageContract {
  GraphPhase phase = GraphPhase::Decode;
  std::uint32_t tokens_input = 0;     ///< 32 or 64-bit integers.
  std::uint32_t positions_input = 0;  ///< 32 or 64-bit integers.
  /// Absent only where the graph samples on the device; then only `logits.vocabulary` counts.
  std::optional<std::uint32_t> logits_output;
  LogitsLayout logits;
  std::optional<DeviceSampling> sampling;
  std::vector<RowCsrs> rows;     ///< One for each usable KV row.
  std::uint32_t max_tokens = 1;  ///< Of one KV row in one job.
  std::uint32_t context_length = 0;
  bool rewindable = false;
};

struct LoadedProgram {
  Program program;
  std::vector<std::byte> bytes;
};

struct GraphDescription {
  std::string name;
  ChipMask chips;
  std::uint32_t tensor_chip = 0;
  std::vector<Tensor> inputs;
  std::vector<Tensor> outputs;
  std::vector<Csr> csrs;
  std::vector<LoadedProgram> programs;
  /// Present when the graph is run as a language model. Its `logits.type` is that output's true
  /// type, whatever the manifest declares.
  std::optional<LanguageContract> language;
};

}  // namespace calrt
