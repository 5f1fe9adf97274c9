#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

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

  void add_atom(std::string ebnf);
  void open_group();
  void next_branch();
  void close_group();
  /// Applies to the last atom or group, whose own EBNF is `ebnf`.
  void repeat(std::string_view quantifier, std::string_view ebnf);

  /// Ends the expression, and gives a line for each rule. Their names are `name` and a number, and
  /// the first has 0.
  std::string rules(std::string_view name);

 private:
  using Atoms = std::vector<std::size_t>;

  /// A part of the expression. By default it is the empty text.
  struct Fragment {
    bool may_be_empty = true;
    Atoms first;
    Atoms last;
  };

  struct Group {
    Fragment branches{.may_be_empty = false};
    Fragment sequence;
    Fragment latest;  ///< Apart from the sequence, while a quantifier may follow.
  };

  void link(const Atoms& from, const Atoms& to);
  void join_latest();

  std::vector<std::string> atoms_;
  std::vector<Atoms> followers_;
  std::vector<Group> groups_ = std::vector<Group>(1);
};

}  // namespace calrt
