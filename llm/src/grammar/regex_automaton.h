#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grammar/character_set.h"

namespace calrt {

/// A regular expression as EBNF rules that each take one atom and end in the next rule (Glushkov's
/// construction). XGrammar follows those at a steady cost, whereas for one loop after another it
/// keeps a reading open for each place where the first could have ended.
///
/// It is given the parts of a well-formed expression in turn.
class RegexAutomaton {
 public:
  /// The rules can grow with the square of this.
  static constexpr std::size_t kMostAtoms = 256;

  enum class Counts : std::uint8_t {
    Kept,        ///< What is counted is one atom, and XGrammar counts. For rules().
    WrittenOut,  ///< It is copied for each repetition. For deterministic_rules().
  };

  explicit RegexAutomaton(Counts counts) : counts_(counts) {}

  void add_atom(std::string ebnf, CharacterSet characters = {});
  void open_group();
  void next_branch();
  void close_group();
  /// Applies to the last atom or group, whose own EBNF is `ebnf`.
  void repeat(std::string_view quantifier, std::string_view ebnf);

  /// Ends the expression, and gives a line for each rule. Their names are `name` and a number, and
  /// the first has 0.
  std::string rules(std::string_view name);
  /// The same, with only one way to read any text. None if that takes too many rules, or is not
  /// needed since a text cannot be in many repetitions of a count at once.
  std::optional<std::string> deterministic_rules(std::string_view name, StringSpelling spelling);

 private:
  using Atoms = std::vector<std::size_t>;

  /// An atom as the expression has it.
  struct Original {
    std::string ebnf;
    CharacterSet characters;
    std::size_t copies = 1;
    bool is_in_loop = false;
    bool may_pile_up = false;  ///< It has many copies, or a loop around it has several.
  };

  struct Atom {
    std::size_t original = 0;
    /// The first of the copies that differ from this only in how many more repetitions may follow.
    std::size_t family = 0;
    std::vector<std::size_t> repetitions{};  ///< Which one it is, of each count around it.
    Atoms followers{};
  };

  /// The atoms that may come next, and whether the text may end.
  using State = std::pair<Atoms, bool>;

  /// A part of the expression. By default it is the empty text.
  struct Fragment {
    bool may_be_empty = true;
    Atoms first{};
    Atoms last{};
  };

  struct Group {
    Fragment branches{.may_be_empty = false};
    Fragment sequence;
    Fragment latest;  ///< Apart from the sequence, while a quantifier may follow.
    std::size_t first_atom = 0;
  };

  void link(const Atoms& from, const Atoms& to);
  void join_latest();
  void loop(const Fragment& fragment);
  void write_out(std::string_view count);
  bool has_two_copies_that_pile_up(const Atoms& atoms) const;
  Atoms without_redundant(Atoms atoms) const;

  Counts counts_;
  bool is_written_out_ = true;  ///< Unless a count was too large.
  std::vector<Original> originals_;
  std::vector<Atom> atoms_;
  std::size_t first_of_latest_ = 0;  ///< The atoms from this one on are those of `latest`.
  std::vector<Group> groups_ = std::vector<Group>(1);
};

}  // namespace calrt
