#include "pack/gguf_rope.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "pack/rope_scaling.h"
#include "text/text.h"

namespace calrt::tools {
namespace {

constexpr const char* kScalingKey = "rope.scaling.type";
/// What the converter writes for a pair that does not turn.
constexpr float kEndlessDivisor = 1e30F;

float gguf_rope_factor(const GgufSettings& settings) {
  return settings.factor("rope.scaling.factor", settings.factor("rope.scale_linear", 1));
}

YarnScaling read_gguf_yarn(const GgufSettings& settings) {
  // Programs disagree on whether these replace YaRN's own scale, multiply it or mean nothing.
  for (const char* key : {"rope.scaling.yarn_attn_factor", "rope.scaling.yarn_log_multiplier"}) {
    if (settings.has(key)) settings.refuse(key, "this change to YaRN");
  }
  if (settings.real("rope.scaling.yarn_ext_factor", 1) != 1) {
    settings.refuse("rope.scaling.yarn_ext_factor", "this change to YaRN");
  }
  if (!settings.has("rope.scaling.factor")) settings.refuse(kScalingKey, "YaRN without a factor");
  return {.factor = gguf_rope_factor(settings),
          .original_context = settings.factor("rope.scaling.original_context_length",
                                              settings.factor("context_length")),
          .low_turns = settings.factor("rope.scaling.yarn_beta_slow", 1),
          .high_turns = settings.factor("rope.scaling.yarn_beta_fast", 32),
          .whole_pairs = settings.size("rope.scaling.yarn_truncate", 1) != 0};
}

Rope rope_by_keys(const GgufSettings& settings, std::uint32_t head_size) {
  const float base = settings.real("rope.freq_base", 10'000);
  if (settings.factor("rope.scaling.attn_factor", 1) != 1) {
    settings.refuse("rope.scaling.attn_factor", "this change to RoPE");
  }
  const std::string type = settings.text(kScalingKey).value_or("linear");
  if (type == "none" || (type == "linear" && gguf_rope_factor(settings) == 1))
    return {.base = base};
  if (head_size > kMaxScaledHeadSize) {
    settings.refuse(kScalingKey,
                    fmt::format("RoPE scaling of a head of over {}", kMaxScaledHeadSize));
  }
  if (type == "linear") return linear_rope(base, head_size, gguf_rope_factor(settings));
  if (type != "yarn") settings.refuse(kScalingKey, "the RoPE scaling " + quote(type));
  return yarn_rope(base, head_size, read_gguf_yarn(settings));
}

}  // namespace

Rope read_gguf_rope(const GgufSettings& settings, std::uint32_t head_size) {
  Rope rope = rope_by_keys(settings, head_size);
  const GgufFile& file = settings.file();
  if (!file.tensors.contains(kRopeTensor)) return rope;
  if (!rope.divisors.empty()) settings.refuse(kScalingKey, "a second RoPE scaling");
  const auto is_divisor = [](float value) { return std::isfinite(value) && value > 0; };
  if (file.rope_divisors.size() != head_size / 2 ||
      !std::ranges::all_of(file.rope_divisors, is_divisor)) {
    file.refuse(kRopeTensor,
                fmt::format("RoPE scaling is supported only as an F32 value above 0 for each pair "
                            "of a head, and at most {}; convert the model again",
                            kMaxScaledHeadSize / 2),
                ErrorCode::Unsupported);
  }
  for (const float divisor : file.rope_divisors) {
    rope.divisors.push_back(divisor < kEndlessDivisor ? divisor : 0);
  }
  return rope;
}

std::uint32_t read_gguf_context_length(const GgufSettings& settings) {
  const std::uint32_t stated = settings.size("context_length");
  if (stated == 0) settings.refuse("context_length", "an empty context");
  if (settings.text(kScalingKey) != "yarn" ||
      !settings.has("rope.scaling.original_context_length")) {
    return stated;
  }
  return yarn_context_length(read_gguf_yarn(settings), stated);
}

}  // namespace calrt::tools
