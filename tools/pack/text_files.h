#pragma once

#include <map>
#include <string>

#include "pack/pack.h"
#include "pack/source_model.h"

namespace calrt::tools {

/// Contents by path in the package.
using TextFiles = std::map<std::string, std::string>;

/// The tokenizer, chat template and configuration that go into the package: the source's and
/// --tokenizer's files, as UTF-8 with LF line ends, and what a GGUF file states in their place.
TextFiles gather_text_files(const SourceModel& model, const PackOptions& options);

}  // namespace calrt::tools
