#pragma once

#include "json/json.h"
#include "pack/readers/tensor_file.h"

// IREE's parameter archives.
namespace calrt::tools {

/// In a folder, and linked in one file.
inline constexpr std::size_t kMaxArchives = 4096;

/// Reads the entries of one .irpa file, and none of its data.
TensorTable parse_irpa(const ByteSource& source);

/// The tensors of all of a folder's .irpa files; nothing if it has none. The model's `config` says
/// what 16-bit values are where an entry does not.
std::optional<TensorTable> read_irpa_folder(const std::filesystem::path& folder,
                                            const JsonField& config);

}  // namespace calrt::tools
