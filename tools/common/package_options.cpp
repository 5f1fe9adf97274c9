#include "common/package_options.h"

#include <algorithm>

#include "calrt/logits_layout.h"
#include "package/named_views.h"
#include "package/weight_files.h"
#include "support/fail.h"

namespace calrt::tools {
namespace {

void supply_from_folder(Calbin& package, const std::filesystem::path& folder) {
  bool found = false;
  for (const std::string& name : weight_file_names(package)) {
    const auto path = folder / std::filesystem::path(name).filename();
    if (std::error_code error; !std::filesystem::exists(path, error)) continue;
    package.weight_files.emplace(name, path);  // A BLOCK=FILE wins, whichever comes first.
    found = true;
  }
  if (!found) {
    fail(ErrorCode::BadInput,
         "--parameters: {} holds none of the package's weight files ({}); give their folder, or "
         "BLOCK=FILE",
         folder.string(), join(weight_file_names(package)));
  }
}

void supply_block(Calbin& package, const std::string& block, const std::filesystem::path& file) {
  const std::vector<std::string> names = weight_file_names(package);
  for (const std::string& name : {block, block + ".bin", "param_blk" + block + ".bin"}) {
    if (!std::ranges::binary_search(names, name)) continue;
    package.weight_files[name] = file;
    return;
  }
  fail(ErrorCode::BadInput, "--parameters: the package has no weight block {}; it has {}",
       quote(block), names.empty() ? "none" : join(names));
}

}  // namespace

void PackageOptions::add_to(Options& options) {
  options.text("DIR", "", folder, "The package's folder");
  options.integer<std::uint32_t>("--vocab", overrides.vocabulary_size,
                                 "The vocabulary size, where the package does not state it", 1,
                                 kMaxVocabulary);
  options.value(
      "--logits-type", "bf16|f32", "The true type of untyped logits (default bf16)",
      [this](const std::string& given) {
        overrides.logits_type = parse_data_type(trim(given));
        if (overrides.logits_type != DataType::Bf16 && overrides.logits_type != DataType::F32) {
          fail(ErrorCode::Usage, "expected bf16 or f32, not {}", quote(given));
        }
      });
  options.repeated("--tensor", "NAME=32x32x16xbf16",
                   "What a tensor really holds; @N adds a byte offset",
                   [this](const std::string& given) { read_named_view(given, overrides.tensors); });
  options.repeated("--parameters", "FOLDER|BLOCK=FILE", "Take weight files from elsewhere",
                   [this](const std::string& given) { parameters.push_back(given); });
}

Calbin PackageOptions::load() const {
  Calbin package = load_calbin(folder);
  for (const std::string& source : parameters) {
    const std::size_t equals = source.find('=');
    if (std::error_code error;
        equals == std::string::npos || std::filesystem::is_directory(source, error)) {
      supply_from_folder(package, source);
    } else {
      supply_block(package, source.substr(0, equals), source.substr(equals + 1));
    }
  }
  give_views(package, overrides.tensors);
  return package;
}

void give_views(Calbin& package, const TensorViews& views) try {
  set_tensor_views(package, views);
} catch (const Error& error) {
  fail(ErrorCode::BadInput, "--tensor {}", error.what());
}

}  // namespace calrt::tools
