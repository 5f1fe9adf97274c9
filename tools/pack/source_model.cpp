#include "pack/source_model.h"

#include <array>

#include "model/model_files.h"
#include "pack/safetensors.h"
#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

struct RoleNames {
  std::string_view hugging_face;
  std::string_view gguf;
};

/// In the order of WeightRole.
constexpr std::array<RoleNames, 14> kSourceNames = {{
    {"model.embed_tokens", "token_embd"},
    {"input_layernorm", "attn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.q_norm", "attn_q_norm"},
    {"self_attn.k_norm", "attn_k_norm"},
    {"self_attn.o_proj", "attn_output"},
    {"post_attention_layernorm", "ffn_norm"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
    {"model.norm", "output_norm"},
    {"lm_head", "output"},
}};

std::string tensor_name(const WeightSpec& spec, TensorNaming naming) {
  const bool gguf = naming == TensorNaming::Gguf;
  const RoleNames& names = kSourceNames.at(static_cast<std::size_t>(spec.role));
  const std::string layer =
      spec.layer ? fmt::format("{}.{}.", gguf ? "blk" : "model.layers", *spec.layer) : "";
  return fmt::format("{}{}.{}", layer, gguf ? names.gguf : names.hugging_face,
                     spec.is_bias ? "bias" : "weight");
}

SourceWeight match_weight(const WeightSpec& spec, std::string_view name,
                          const SourceTensor& tensor) {
  const auto type = parse_weight_type(tensor.type);
  if (!type) {
    fail(ErrorCode::Unsupported,
         "{}: tensor {} has the type {}, which is not supported; use a copy of the model in F32, "
         "F16, BF16 or Q8_0",
         tensor.file.string(), quote(name), quote(tensor.type));
  }
  std::vector<std::uint64_t> expected = {spec.rows, spec.columns};
  if (spec.is_vector) expected = {spec.columns};
  if (tensor.shape != expected) {
    fail(ErrorCode::BadInput,
         "{}: tensor {} has the shape {}, but the model's settings call for {}; check that both "
         "come from one model",
         tensor.file.string(), quote(name), format_shape(tensor.shape), format_shape(expected));
  }
  return {.spec = spec, .type = *type, .file = tensor.file, .offset = tensor.offset};
}

}  // namespace

std::optional<std::string> find_architecture_problem(std::string_view architecture) {
  if (architecture == "llama" || architecture == "qwen2" || architecture == "qwen3") return {};
  return fmt::format("the architecture {} is not supported; llama, qwen2 and qwen3 are",
                     quote(architecture));
}

std::vector<SourceWeight> match_weights(const ModelShape& shape, TensorTable tensors,
                                        TensorNaming naming, const std::filesystem::path& source) {
  if (const auto problem = find_problem(shape)) {
    fail(ErrorCode::BadInput, "{}: {}; check the model's settings", source.string(), *problem);
  }
  std::vector<SourceWeight> weights;
  for (const WeightSpec& spec : weights_of(shape)) {
    const std::string name = tensor_name(spec, naming);
    const auto entry = tensors.extract(name);
    if (!entry) {
      fail(ErrorCode::BadInput,
           "{}: lacks the tensor {}, which the model's settings call for; check that it is a "
           "whole causal language model",
           source.string(), quote(name));
    }
    weights.push_back(match_weight(spec, name, entry.mapped()));
  }
  if (!tensors.empty()) {
    const auto& [name, tensor] = *tensors.begin();
    fail(ErrorCode::Unsupported,
         "{}: tensor {} has no part in the model that the settings describe; variants of an "
         "architecture are not supported",
         tensor.file.string(), quote(name));
  }
  return weights;
}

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
  check_supported(config->root());
  return model_from_config(config->root(), read_safetensors_folder(source), source);
}

}  // namespace calrt::tools
