#pragma once

#include <cstddef>
#include <string_view>

// Python counts and indexes strings by character; ours are UTF-8. A character here is a byte and
// the continuation bytes after it, so that text which is not UTF-8 passes through unharmed.
namespace calrt::jinja {

inline constexpr std::size_t kNowhere = std::string_view::npos;

/// The character that starts at `offset`, which is below the size.
std::string_view character_at(std::string_view text, std::size_t offset);
/// The character that ends at `offset`, which is above 0.
std::string_view character_before(std::string_view text, std::size_t offset);

std::size_t count_characters(std::string_view text);
/// Where the character with this index starts; the size if there is none.
std::size_t offset_of_character(std::string_view text, std::size_t index);

/// As Python's str.isspace().
bool is_space(std::string_view character);
/// The first offset from `offset` on that is not white space.
std::size_t skip_spaces(std::string_view text, std::size_t offset);
std::string_view without_trailing_spaces(std::string_view text);

/// As string_view::find(), but in linear time whatever the text.
std::size_t find_text(std::string_view text, std::string_view part, std::size_t from = 0);

}  // namespace calrt::jinja
