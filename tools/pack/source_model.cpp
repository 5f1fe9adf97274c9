#include "pack/source_model.h"

#include "model/model_files.h"
#include "pack/safetensors.h"
#include "support/fail.h"

namespace calrt::tools {

SourceModel read_source_model(const std::filesystem::path& source) {
  if (!std::filesystem::is_directory(source)) {
    return model_from_gguf(parse_gguf(ByteSource::open(source)));
  }
  const auto config = load_config_file(source / "config.json");
  if (!config) {
    fail(ErrorCode::BadInput,
         "{}: has no config.json; name a Hugging Face model's folder, or a GGUF file itself",
         source.string());
  }
  // Nobody should fetch gigabytes of weights only to hear that the model is not supported.
  describe_source(config->root());
  return model_from_config(config->root(), read_safetensors_folder(source), source);
}

}  // namespace calrt::tools
