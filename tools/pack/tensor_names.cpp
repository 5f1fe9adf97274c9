#include "pack/tensor_names.h"

#include <array>
#include <set>
#include <string>

#include "support/fail.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

/// One way in which sources store a weight. A bias has "bias" in place of the last "weight". A name
/// with * stands for a tensor for each expert.
struct Spelling {
  WeightRole role;
  std::string_view hugging_face;
  std::string_view gguf;
  /// One tensor holds each expert's gate and then its up matrix.
  bool fused = false;
};

constexpr auto kSpellings = [] {
  using enum WeightRole;
  return std::to_array<Spelling>({
      {Embedding, "embed_tokens.weight", "token_embd.weight"},
      {LayerInputEmbedding, "embed_tokens_per_layer.weight", "per_layer_token_embd.weight"},
      {LayerInputProjection, "per_layer_model_projection.weight", "per_layer_model_proj.weight"},
      {LayerInputNorm, "per_layer_projection_norm.weight", "per_layer_proj_norm.weight"},
      {AttentionNorm, "input_layernorm.weight", "attn_norm.weight"},
      {Query, "self_attn.q_proj.weight", "attn_q.weight"},
      {Key, "self_attn.k_proj.weight", "attn_k.weight"},
      {Value, "self_attn.v_proj.weight", "attn_v.weight"},
      {QueryNorm, "self_attn.q_norm.weight", "attn_q_norm.weight"},
      {KeyNorm, "self_attn.k_norm.weight", "attn_k_norm.weight"},
      {AttentionOutput, "self_attn.o_proj.weight", "attn_output.weight"},
      {AttentionOutputNorm, "post_attention_layernorm.weight", "post_attention_norm.weight"},
      {FeedForwardNorm, "post_attention_layernorm.weight", "ffn_norm.weight"},
      {Gate, "mlp.gate_proj.weight", "ffn_gate.weight"},
      {Up, "mlp.up_proj.weight", "ffn_up.weight"},
      {Down, "mlp.down_proj.weight", "ffn_down.weight"},
      {DenseOutputNorm, "post_feedforward_layernorm_1.weight", "post_ffw_norm_1.weight"},
      {RouterNorm, "router.scale", "ffn_gate_inp.scale"},
      {Router, "mlp.gate.weight", "ffn_gate_inp.weight"},
      {Router, "block_sparse_moe.router.layer.weight", ""},
      {Router, "block_sparse_moe.router.weight", ""},
      {Router, "router.proj.weight", ""},
      {ExpertScales, "router.per_expert_scale", "ffn_down_exps.scale"},
      {ExpertNorm, "pre_feedforward_layernorm_2.weight", "pre_ffw_norm_2.weight"},
      {ExpertGate, "mlp.experts.*.gate_proj.weight", "ffn_gate_exps.weight"},
      {ExpertUp, "mlp.experts.*.up_proj.weight", "ffn_up_exps.weight"},
      {ExpertGate, "mlp.experts.gate_up_proj", "ffn_gate_up_exps.weight", true},
      {ExpertGate, "block_sparse_moe.input_linear.weight", "", true},
      {ExpertGate, "block_sparse_moe.experts.gate_up_proj", "", true},
      {ExpertGate, "experts.gate_up_proj", "", true},
      {ExpertDown, "mlp.experts.*.down_proj.weight", "ffn_down_exps.weight"},
      {ExpertDown, "mlp.experts.down_proj", ""},
      {ExpertDown, "block_sparse_moe.output_linear.weight", ""},
      {ExpertDown, "block_sparse_moe.experts.down_proj", ""},
      {ExpertDown, "experts.down_proj", ""},
      {ExpertOutputNorm, "post_feedforward_layernorm_2.weight", "post_ffw_norm_2.weight"},
      {FeedForwardOutputNorm, "post_feedforward_layernorm.weight", "post_ffw_norm.weight"},
      {LayerInputGate, "per_layer_input_gate.weight", "inp_gate.weight"},
      {LayerInputOutput, "per_layer_projection.weight", "proj.weight"},
      {LayerInputOutputNorm, "post_per_layer_input_norm.weight", "post_norm.weight"},
      {LayerScale, "layer_scalar", "layer_output_scale.weight"},
      {FinalNorm, "norm.weight", "output_norm.weight"},
      {Output, "lm_head.weight", "output.weight"},
  });
}();

class WeightMatcher {
 public:
  WeightMatcher(const ModelShape& shape, const TensorTable& tensors, const TensorNaming& naming,
                const std::filesystem::path& source)
      : shape_(shape), tensors_(tensors), naming_(naming), source_(source) {}

  SourceWeight match(const WeightSpec& spec) {
    const Spelling spelling = find_spelling(spec);
    const std::string name = name_of(spec, spelling);
    SourceWeight weight{.spec = spec};
    if (spec.experts == 0) {
      std::vector<std::uint64_t> sizes = {spec.rows, spec.columns};
      if (spec.is_vector) sizes = {spec.columns};
      weight.parts = {take(name, sizes, weight)};
      return weight;
    }
    const std::uint64_t rows = spec.rows / spec.experts;
    if (name.find('*') != std::string::npos) {
      for (std::uint32_t expert = 0; expert < spec.experts; ++expert) {
        weight.parts.push_back(take(of_expert(name, expert), {rows, spec.columns}, weight));
      }
    } else if (spelling.fused) {
      const SourcePart both = take(name, {spec.experts, 2 * rows, spec.columns}, weight);
      const std::uint64_t bytes = rows * row_bytes(weight.type, spec.columns);
      for (std::uint64_t half = spec.role == WeightRole::ExpertUp ? 1 : 0;
           half < 2 * std::uint64_t{spec.experts}; half += 2) {
        weight.parts.push_back({both.file, both.offset + half * bytes, both.pattern});
      }
    } else {
      weight.parts = {take(name, {spec.experts, rows, spec.columns}, weight)};
    }
    return weight;
  }

  void check_none_left() {
    pass_over_unused_keys();
    for (const auto& [name, tensor] : tensors_) {
      if (taken_.contains(name)) continue;
      fail(ErrorCode::Unsupported,
           "{}: tensor {} has no part in the model that the settings describe; variants of an "
           "architecture are not supported",
           tensor.file.string(), quote(name));
    }
  }

 private:
  static std::string of_expert(std::string name, std::uint32_t expert) {
    const std::size_t star = name.find('*');
    return star == std::string::npos ? name : name.replace(star, 1, std::to_string(expert));
  }

  std::string name_of(const WeightSpec& spec, const Spelling& spelling) const {
    std::string_view own = naming_.gguf ? spelling.gguf : spelling.hugging_face;
    if (!naming_.gguf && shape_.output_norms && spec.role == WeightRole::FeedForwardNorm) {
      own = "pre_feedforward_layernorm.weight";  // Its usual name means what it says here.
    }
    if (spec.is_bias) own = own.substr(0, own.rfind("weight"));
    return fmt::format(
        "{}{}{}{}", spec.role == WeightRole::Output ? naming_.head : naming_.body,
        spec.layer ? fmt::format("{}.{}.", naming_.gguf ? "blk" : "layers", *spec.layer) : "", own,
        spec.is_bias ? "bias" : "");
  }

  /// The one that the source uses, or else the first.
  Spelling find_spelling(const WeightSpec& spec) const {
    std::optional<Spelling> first;
    for (const Spelling& spelling : kSpellings) {
      if (spelling.role != spec.role && !(spelling.fused && spec.role == WeightRole::ExpertUp))
        continue;
      if (tensors_.contains(of_expert(name_of(spec, spelling), 0))) return spelling;
      if (!first) first = spelling;
    }
    return first.value();
  }

  /// Gives the weight the tensor's type, which must be that of its parts so far.
  SourcePart take(const std::string& name, const std::vector<std::uint64_t>& sizes,
                  SourceWeight& weight) {
    const auto entry = tensors_.find(name);
    if (entry == tensors_.end()) {
      fail(ErrorCode::BadInput,
           "{}: lacks the tensor {}, which the model's settings call for; check that it is a "
           "whole causal language model",
           source_.string(), quote(name));
    }
    const SourceTensor tensor = with_shape(name, entry->second, sizes);
    const auto type = parse_weight_type(tensor.type);
    if (!type) {
      fail(ErrorCode::Unsupported,
           "{}: tensor {} has the type {}, which is not supported; use a copy of the model in F32, "
           "F16 or BF16, or a GGUF file in Q8_0, Q6_K, Q5_K_M, Q4_K_M or Q4_0",
           tensor.file.string(), quote(name), quote(tensor.type));
    }
    if (!weight.parts.empty() && type != weight.type) {
      fail(ErrorCode::Unsupported,
           "{}: tensor {} is {} and the experts before it are {}; use a copy of the model in one "
           "type",
           tensor.file.string(), quote(name), tensor.type, to_string(weight.type));
    }
    if (tensor.shape != sizes) {
      fail(ErrorCode::BadInput,
           "{}: tensor {} has the shape {}, but the model's settings call for {}; check that both "
           "come from one model",
           tensor.file.string(), quote(name), format_shape(tensor.shape), format_shape(sizes));
    }
    taken_.insert(name);
    weight.type = *type;
    return {tensor.file, tensor.offset, tensor.pattern};
  }

  /// Checkpoints may hold the key and value weights of layers that use another's.
  void pass_over_unused_keys() {
    for (std::uint32_t layer = 0; layer < shape_.layers.size(); ++layer) {
      if (shape_.layers[layer].kv_layers_back == 0) continue;
      for (const WeightRole role : {WeightRole::Key, WeightRole::Value, WeightRole::KeyNorm}) {
        const WeightSpec spec{.role = role, .layer = layer};
        taken_.insert(name_of(spec, find_spelling(spec)));
      }
    }
  }

  const ModelShape& shape_;
  const TensorTable& tensors_;
  TensorNaming naming_;
  const std::filesystem::path& source_;
  std::set<std::string> taken_;
};

}  // namespace

std::vector<SourceWeight> match_weights(const ModelShape& shape, const TensorTable& tensors,
                                        const TensorNaming& naming,
                                        const std::filesystem::path& source) {
  if (const auto problem = find_problem(shape)) {
    fail(ErrorCode::BadInput, "{}: {}; check the model's settings", source.string(), *problem);
  }
  WeightMatcher matcher(shape, tensors, naming, source);
  std::vector<SourceWeight> weights;
  for (const WeightSpec& spec : weights_of(shape)) weights.push_back(matcher.match(spec));
  matcher.check_none_left();
  return weights;
}

}  // namespace calrt::tools
