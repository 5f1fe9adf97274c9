#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "calrt/device/package_builder.h"
#include "calrt/llm/tokenizer.h"
#include "memory/cache_line.h"

// The inputs that the suites measure with. Each is the same on every run.
namespace calrt::tools {

/// Qwen3's.
inline constexpr std::uint32_t kBenchVocabulary = 151'936;
inline constexpr std::size_t kBenchRowBytes = kBenchVocabulary * sizeof(Bf16);

/// Aligned as the runtime's buffers are.
using AlignedBytes = AlignedVector<std::byte>;

/// A flat bf16 row: Gaussian with a deviation of 2.5, and `peaks` values from 20 down in steps
/// of 1.
AlignedBytes make_logits(std::uint32_t seed, int peaks = 8);

std::vector<Token> make_prompt(std::size_t length, std::uint32_t vocabulary);

/// Shaped like Qwen3: tiled prefill logits, flat decode logits, separate slots.
LanguagePackageSpec qwen_shaped_spec();
/// As the vendor's language models are reported to be: decode-only, with one KV row that cannot be
/// rewound, and one address for both slots.
LanguagePackageSpec vendor_shaped_spec();

/// About `bytes` of prose, code, numbers, Chinese, Russian and emoji. Words are strung together
/// from the tokenizer's pieces at Zipf frequencies, so that new ones keep coming, as in real text.
std::string make_mixed_text(const Tokenizer& tokenizer, std::size_t bytes);

}  // namespace calrt::tools
