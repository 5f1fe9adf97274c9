#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace calrt {

/// The regular expressions that nearly every byte-level tokenizer splits with. Code written for
/// them is several times as fast as a regex engine, and linear on any text.
enum class WordPattern { Gpt2, Qwen2, Llama3 };

std::optional<WordPattern> find_word_pattern(std::string_view regex);

/// Fills `ends` with the ends of the words that `text` starts with, and returns how many it found.
/// The words follow each other without gaps. `text` must be valid UTF-8.
std::size_t scan_words(WordPattern pattern, std::string_view text, std::span<std::uint32_t> ends);

}  // namespace calrt
