// A model from a GGUF header.

#include "pack/gguf_families.h"
#include "pack/gguf_rope.h"
#include "pack/source_model.h"
#include "pack/tensor_names.h"
#include "support/log.h"
#include "text/text.h"

namespace calrt::tools {

SourceModel model_from_gguf(const GgufFile& file) {
  if (file.integer("split.count").value_or(1) > 1) {
    file.refuse("split.count", "one part of a split file is no model; read all of them",
                ErrorCode::Unsupported);
  }
  const GgufFamily& family = find_gguf_family(file);
  SourceModel model{.architecture = std::string(family.architecture)};
  const GgufSettings settings(file, model.architecture);
  model.context_length = read_gguf_context_length(settings);
  model.shape = describe_gguf_model(family, settings);
  // Within the window it makes no difference which layers have it.
  if (const auto window = find_unplaced_window(settings, model.shape);
      window && *window < model.context_length) {
    model.context_length = *window;
    log_warning(
        "{}: does not say which layers have its sliding window, so the model is exact only for {}; "
        "for a longer context, pack its Hugging Face folder",
        file.path.string(), count_of(*window, "token"));
  }

  TensorTable tensors = file.tensors;
  tensors.erase(kRopeTensor);
  model.weights = match_weights(model.shape, tensors, {.gguf = true}, file.path);
  for (SourceWeight& weight : model.weights) {
    const bool rotated =
        weight.spec.role == WeightRole::Query || weight.spec.role == WeightRole::Key;
    weight.interleaved = rotated && family.interleaved;
    if (weight.interleaved && weight.spec.is_bias && block_of(weight.type).values > 1) {
      file.refuse("attn_q.bias, attn_k.bias",
                  "a quantised type is not supported here; keep biases in F32",
                  ErrorCode::Unsupported);
    }
  }
  return model;
}

}  // namespace calrt::tools
