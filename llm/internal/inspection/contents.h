#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "calrt/llm/inspection.h"
#include "package/image_file.h"

// What every form of the report needs to know, beyond the manifests.
namespace calrt {

/// True also of one that breaks the contract.
bool is_language_model(const Inspection& inspection);

/// What the plan does with a tensor of the package, such as "tokens"; or nothing.
std::string_view role_of(const Inspection& inspection, const Submodel& submodel,
                         const Tensor& tensor);

/// The tensor's true view, unless that is what its manifest declares.
std::optional<TensorView> stated_view(const Calbin& package, const Submodel& submodel,
                                      const Tensor& tensor);

/// Empty if `locate` throws, or the file cannot be opened or is a Git LFS pointer. The package's
/// findings say which.
template <typename Locate>
std::optional<InputFile> open_payload(const Locate& locate) {
  try {
    InputFile file(locate());
    if (file.is_git_lfs_pointer()) return std::nullopt;
    return file;
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// An image or a stream as it is on disk.
struct ProgramFile {
  std::optional<std::uint64_t> size;  ///< Empty if it cannot be read.
  ImageFile image;
};

/// One for each of the submodel's programs.
std::vector<ProgramFile> read_program_files(const Calbin& package, const Submodel& submodel,
                                            ImageReader& images);

/// "code", "data", "constants", "zeros" or "not loaded".
std::string_view use_of(const ElfSection& section);

}  // namespace calrt
