#pragma once

#include <random>
#include <string>

// Changes that leave an input well formed, which libFuzzer's own, byte by byte, seldom do.
namespace calrt::test {

/// Replaces a word, number, string, bracketed group or line by another of its kind from the same
/// text, or a value by one at the edge of some range.
void mutate_text(std::string& text, std::minstd_rand& random);

/// Overwrites 4 or 8 bytes with a little-endian number near a power of two.
void mutate_integer(std::string& bytes, std::minstd_rand& random);

}  // namespace calrt::test
