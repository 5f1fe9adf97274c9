#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace calrt {

enum class StringSpelling : std::uint8_t {
  Plain,
  Escaped,   ///< As in JSON, with its short escape where a character needs one.
  Unmarked,  ///< Plain, but without kTagMark.
};

/// Code points, as a regular expression's class has them.
class CharacterSet {
 public:
  using Range = std::pair<char32_t, char32_t>;  ///< With both ends.
  static constexpr char32_t kLastCodePoint = 0x10FFFF;

  CharacterSet() = default;
  CharacterSet(std::initializer_list<Range> ranges) : ranges_(ranges) {}
  static CharacterSet of(char32_t only) { return {Range{only, only}}; }

  void add(const CharacterSet& other);
  CharacterSet complement() const;
  /// Its member, if it was made of one.
  std::optional<char32_t> single() const;
  bool contains(char32_t code_point) const;
  const std::vector<Range>& ranges() const { return ranges_; }

  /// EBNF for one member.
  std::string ebnf(StringSpelling spelling) const;

 private:
  std::vector<Range> ranges_;  ///< In any order, and they may overlap.
};

}  // namespace calrt
