#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "calrt/data_type.h"

namespace calrt::test {

inline constexpr Token kEndOfText = 256;  ///< <|endoftext|>
inline constexpr Token kImStart = 257;    ///< <|im_start|>
inline constexpr Token kImEnd = 258;      ///< <|im_end|>, the eos_token.
inline constexpr Token kFirstExtraToken = 259;

/// Gives a package text: writes a tokenizer.json, and a tokenizer_config.json with a ChatML
/// template that also renders tools, tool calls and tool messages.
///
/// Id b is byte b. The three special tokens follow, then `extra_tokens`, and then fillers up to
/// `vocabulary_size`, which read as their id: "[300]". Extra tokens and fillers are only ever
/// decoded, so text encodes as its bytes. An extra token is any two or more bytes, and unlike the
/// others.
void write_byte_tokenizer(const std::filesystem::path& folder, std::uint32_t vocabulary_size,
                          const std::vector<std::string>& extra_tokens = {});

}  // namespace calrt::test
