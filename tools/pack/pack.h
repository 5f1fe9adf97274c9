#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "calrt/data_type.h"
#include "calrt/progress.h"

namespace calrt::tools {

inline constexpr std::uint32_t kMaxPackedContext = 1U << 20;
inline constexpr std::uint32_t kMaxPackedBatch = 256;
inline constexpr std::uint32_t kMaxPackedChunk = 4096;

/// Every count is from 1 to its limit above, and `chips` to kMaxChips.
struct PackOptions {
  std::filesystem::path source;
  std::filesystem::path out;
  std::optional<std::filesystem::path> tokenizer;    ///< By default a source folder's own.
  std::optional<std::uint32_t> max_sequence_length;  ///< By default the model's own.
  std::uint32_t batch = 4;
  std::uint32_t prefill_chunk = 64;
  std::uint32_t chips = 1;
  bool tiled = true;
  DataType logits_type = DataType::F32;
  bool force = false;
  ProgressCallback progress;
};

struct PackSummary {
  std::string architecture;
  std::uint64_t parameters = 0;
  std::uint64_t weight_bytes = 0;
  std::uint32_t vocabulary = 0;
  std::uint32_t max_sequence_length = 0;
  std::uint32_t prefill_chunk = 0;
  bool has_tokenizer = false;
};

/// Makes a package for the reference device. If it throws, `options.out` is as it was.
PackSummary pack(const PackOptions& options);

/// What calrt-pack prints, for people or as a JSON document.
std::string describe(const PackSummary& summary, const PackOptions& options, bool as_json);

}  // namespace calrt::tools
