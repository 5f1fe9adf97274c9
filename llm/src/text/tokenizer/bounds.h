#pragma once

#include <cstddef>
#include <cstdint>

namespace calrt {

/// Of a text to encode, before and after normalizing. Offsets into it fit 32 bits.
inline constexpr std::size_t kMaxEncodeBytes = std::size_t{256} << 20;
/// Every id is below this.
inline constexpr std::uint32_t kMaxTokenIds = 1U << 20;
inline constexpr std::size_t kMaxSpellingBytes = 4096;
/// In one normalizer, pre-tokenizer, post-processor or decoder.
inline constexpr std::size_t kMaxTokenizerSteps = 16;
/// Of the strings in a Replace or Prepend step, and of a literal Split pattern.
inline constexpr std::size_t kMaxLiteralBytes = 64;
inline constexpr std::size_t kMaxRegexBytes = 4096;
/// A Split pattern may backtrack this much at each character.
inline constexpr std::uint64_t kFreeRegexSteps = 1024;
/// What goes beyond, as on a long run of spaces, comes out of one budget for the whole text.
inline constexpr std::uint64_t kRegexStepsPerText = std::uint64_t{1} << 26;
inline constexpr std::uint64_t kRegexStepsPerByte = 64;
/// How many times its size, or kMaxLiteralBytes, a normalizer may make a text.
inline constexpr std::size_t kMaxNormalizerGrowth = 16;
inline constexpr std::size_t kMaxPostProcessorTokens = 256;

}  // namespace calrt
