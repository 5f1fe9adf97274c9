// A RegexAutomaton made deterministic, by the subset construction.
#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <span>

#include <fmt/format.h>

#include "grammar/regex_automaton.h"
#include "grammar/work_meter.h"
#include "text/text.h"

namespace calrt {
namespace {

/// XGrammar takes some tens of microseconds to compile each.
constexpr std::size_t kMostMoves = 6000;
constexpr std::size_t kMostAtomsVisited = std::size_t{1} << 21;
constexpr std::size_t kMostRangesToSplit = 1024;

/// All characters, grouped by which of the sets have them.
std::map<std::vector<bool>, CharacterSet> split_alphabet(std::span<const CharacterSet> sets) {
  std::set<char32_t> starts{0};
  for (const CharacterSet& set : sets) {
    for (const auto& [first, last] : set.ranges()) starts.insert({first, char32_t{last + 1}});
  }
  starts.insert(CharacterSet::kLastCodePoint + 1);
  std::map<std::vector<bool>, CharacterSet> groups;
  for (auto start = starts.begin(); std::next(start) != starts.end(); ++start) {
    std::vector<bool> is_in;
    is_in.reserve(sets.size());
    for (const CharacterSet& set : sets) is_in.push_back(set.contains(*start));
    groups[is_in].add({{*start, *std::next(start) - 1}});
  }
  return groups;
}

/// A state of the deterministic automaton.
struct SubsetRule {
  bool may_end = false;
  std::map<std::size_t, CharacterSet> moves{};  ///< By the state that they lead to.
};

std::string ebnf_of_subsets(std::span<const SubsetRule> rules, std::string_view name,
                            StringSpelling spelling) {
  std::string text;
  for (std::size_t number = 0; number < rules.size(); ++number) {
    std::vector<std::string> choices;
    if (rules[number].may_end) choices.emplace_back(R"("")");
    for (const auto& [next, characters] : rules[number].moves) {
      choices.push_back(fmt::format("{} {}{}", characters.ebnf(spelling), name, next));
    }
    if (choices.empty()) choices.push_back(CharacterSet().ebnf(spelling));
    text += fmt::format("\n{}{} ::= {}", name, number, join(choices, " | "));
  }
  return text;
}

}  // namespace

bool RegexAutomaton::has_two_copies_that_pile_up(const Atoms& atoms) const {
  std::set<std::size_t> seen;
  return std::ranges::any_of(atoms, [&](std::size_t atom) {
    const std::size_t original = atoms_[atom].original;
    return originals_[original].may_pile_up && !seen.insert(original).second;
  });
}

// A copy that has used no more of any count than another of its family allows all that the other
// does. Without this, `(\w+ ?){1,200}` would have a state for each range of repetitions.
RegexAutomaton::Atoms RegexAutomaton::without_redundant(Atoms atoms) const {
  std::ranges::stable_sort(atoms, {}, [&](std::size_t atom) { return atoms_[atom].family; });
  Atoms kept;
  std::size_t first_of_family = 0;
  for (const std::size_t index : atoms) {
    const Atom& atom = atoms_[index];
    if (!kept.empty() && atoms_[kept.back()].family != atom.family) first_of_family = kept.size();
    const auto allows_as_much = [&](std::size_t other) {
      return std::ranges::equal(atoms_[other].repetitions, atom.repetitions, std::less_equal());
    };
    if (std::ranges::none_of(std::span(kept).subspan(first_of_family), allows_as_much)) {
      kept.push_back(index);
    }
  }
  return kept;
}

std::optional<std::string> RegexAutomaton::deterministic_rules(std::string_view name,
                                                               StringSpelling spelling) {
  if (!is_written_out_ || std::ranges::none_of(originals_, &Original::may_pile_up)) return {};
  next_branch();
  const Fragment& whole = groups_.back().branches;
  std::vector<CharacterSet> sets;
  std::size_t ranges = 0;
  for (const Original& original : originals_) {
    ranges += sets.emplace_back(original.characters).ranges().size();
  }
  if (ranges > kMostRangesToSplit) return {};
  const auto alphabet = split_alphabet(sets);

  std::map<State, std::size_t> numbers{{{whole.first, whole.may_be_empty}, 0}};
  std::vector<const State*> states{&numbers.begin()->first};
  std::vector<SubsetRule> rules;
  bool is_needed = false;
  std::size_t moves = 0;
  std::size_t visited = 0;
  while (rules.size() < states.size()) {
    const State& state = *states[rules.size()];
    SubsetRule rule{.may_end = state.second};
    for (const auto& [is_in, characters] : alphabet) {
      WorkMeter::charge(state.first.size());
      Atoms followers;
      bool may_end = false;
      for (const std::size_t index : state.first) {
        const Atom& atom = atoms_[index];
        if (!is_in[atom.original]) continue;
        followers.insert(followers.end(), atom.followers.begin(), atom.followers.end());
        may_end = may_end || std::ranges::binary_search(whole.last, index);
      }
      visited += state.first.size() + followers.size();
      if (visited > kMostAtomsVisited) return {};
      if (followers.empty() && !may_end) continue;
      std::ranges::sort(followers);
      followers.erase(std::unique(followers.begin(), followers.end()), followers.end());
      is_needed = is_needed || has_two_copies_that_pile_up(followers);
      const auto [entry, is_new] =
          numbers.emplace(State{without_redundant(std::move(followers)), may_end}, states.size());
      if (is_new) states.push_back(&entry->first);
      rule.moves[entry->second].add(characters);
    }
    moves += rule.moves.size();
    if (moves > kMostMoves) return {};
    rules.push_back(std::move(rule));
  }
  if (!is_needed) return {};
  return ebnf_of_subsets(rules, name, spelling);
}

}  // namespace calrt
