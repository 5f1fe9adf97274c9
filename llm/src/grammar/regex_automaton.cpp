#include "grammar/regex_automaton.h"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "grammar/work_meter.h"
#include "text/text.h"

namespace calrt {
namespace {

/// Both are sorted, and the result is.
void add_atoms(std::vector<std::size_t>& atoms, const std::vector<std::size_t>& more) {
  WorkMeter::charge(more.size());
  const auto added = atoms.insert(atoms.end(), more.begin(), more.end());
  std::inplace_merge(atoms.begin(), added, atoms.end());
  atoms.erase(std::unique(atoms.begin(), atoms.end()), atoms.end());
}

}  // namespace

void RegexAutomaton::link(const Atoms& from, const Atoms& to) {
  for (const std::size_t atom : from) add_atoms(followers_[atom], to);
}

void RegexAutomaton::join_latest() {
  Fragment& sequence = groups_.back().sequence;
  const Fragment latest = std::exchange(groups_.back().latest, {});
  link(sequence.last, latest.first);
  if (sequence.may_be_empty) add_atoms(sequence.first, latest.first);
  if (!latest.may_be_empty) sequence.last.clear();
  add_atoms(sequence.last, latest.last);
  sequence.may_be_empty &= latest.may_be_empty;
}

void RegexAutomaton::add_atom(std::string ebnf) {
  WorkMeter::charge(ebnf.size());
  join_latest();
  groups_.back().latest = {false, {atoms_.size()}, {atoms_.size()}};
  atoms_.push_back(std::move(ebnf));
  followers_.emplace_back();
}

void RegexAutomaton::open_group() {
  join_latest();
  groups_.emplace_back();
}

void RegexAutomaton::next_branch() {
  join_latest();
  Fragment& branches = groups_.back().branches;
  const Fragment branch = std::exchange(groups_.back().sequence, {});
  branches.may_be_empty |= branch.may_be_empty;
  add_atoms(branches.first, branch.first);
  add_atoms(branches.last, branch.last);
}

void RegexAutomaton::close_group() {
  next_branch();
  Fragment whole = std::move(groups_.back().branches);
  groups_.pop_back();
  groups_.back().latest = std::move(whole);
}

void RegexAutomaton::repeat(std::string_view quantifier, std::string_view ebnf) {
  Fragment& latest = groups_.back().latest;
  if (quantifier == "{0,}") quantifier = "*";
  if (quantifier == "{1,}") quantifier = "+";
  if (quantifier.size() == 1) {
    if (quantifier != "?") link(latest.last, latest.first);
    latest.may_be_empty |= quantifier != "+";
    return;
  }
  // What is counted becomes one atom, and nothing leads to those that it had.
  latest = {};
  if (quantifier.ends_with(",}")) {
    add_atom(fmt::format("{}{}}}", ebnf, quantifier.substr(0, quantifier.size() - 2)));
    add_atom(std::string(ebnf));
    return repeat("*", ebnf);
  }
  const bool is_optional = quantifier.starts_with("{0,") && !quantifier.starts_with("{0,0");
  add_atom(is_optional ? fmt::format("{}{{1{}", ebnf, quantifier.substr(2))
                       : fmt::format("{}{}", ebnf, quantifier));
  latest.may_be_empty = is_optional;
}

std::string RegexAutomaton::rules(std::string_view name) {
  next_branch();
  const Fragment& whole = groups_.back().branches;
  // A state is the atoms that may come next, and whether the text may end.
  using State = std::pair<Atoms, bool>;
  std::vector<State> states{{whole.first, whole.may_be_empty}};
  std::map<State, std::size_t> numbers{{states.front(), 0}};
  std::string text;
  for (std::size_t number = 0; number < states.size(); ++number) {
    const State state = states[number];
    std::vector<std::string> choices;
    if (state.second) choices.emplace_back(R"("")");
    for (const std::size_t atom : state.first) {
      WorkMeter::charge(atoms_[atom].size());
      const State next{followers_[atom], std::ranges::binary_search(whole.last, atom)};
      const auto [entry, is_new] = numbers.emplace(next, states.size());
      if (is_new) states.push_back(next);
      choices.push_back(fmt::format("{} {}{}", atoms_[atom], name, entry->second));
    }
    text += fmt::format("\n{}{} ::= {}", name, number, join(choices, " | "));
  }
  return text;
}

}  // namespace calrt
