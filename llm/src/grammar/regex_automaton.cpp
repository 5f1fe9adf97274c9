#include "grammar/regex_automaton.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include <fmt/format.h>

#include "grammar/work_meter.h"
#include "text/text.h"

namespace calrt {
namespace {

constexpr std::size_t kMostCopiedAtoms = std::size_t{1} << 14;
/// XGrammar follows a text in this many repetitions at once quickly enough.
constexpr std::size_t kFewCopies = 32;

std::vector<std::size_t> shifted(std::vector<std::size_t> atoms, std::size_t by) {
  for (std::size_t& atom : atoms) atom += by;
  return atoms;
}

/// Both are sorted, and the result is.
void add_atoms(std::vector<std::size_t>& atoms, const std::vector<std::size_t>& more) {
  WorkMeter::charge(more.size());
  const auto added = atoms.insert(atoms.end(), more.begin(), more.end());
  std::inplace_merge(atoms.begin(), added, atoms.end());
  atoms.erase(std::unique(atoms.begin(), atoms.end()), atoms.end());
}

}  // namespace

void RegexAutomaton::link(const Atoms& from, const Atoms& to) {
  for (const std::size_t atom : from) add_atoms(atoms_[atom].followers, to);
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

void RegexAutomaton::add_atom(std::string ebnf, CharacterSet characters) {
  WorkMeter::charge(ebnf.size());
  join_latest();
  groups_.back().latest = {false, {atoms_.size()}, {atoms_.size()}};
  first_of_latest_ = atoms_.size();
  atoms_.push_back({.original = originals_.size(), .family = atoms_.size()});
  originals_.push_back({std::move(ebnf), std::move(characters)});
}

void RegexAutomaton::open_group() {
  join_latest();
  groups_.emplace_back().first_atom = atoms_.size();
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
  first_of_latest_ = groups_.back().first_atom;
  groups_.pop_back();
  groups_.back().latest = std::move(whole);
}

void RegexAutomaton::loop(const Fragment& fragment) {
  link(fragment.last, fragment.first);
  for (const Atom& atom : std::span(atoms_).subspan(first_of_latest_)) {
    originals_[atom.original].is_in_loop = true;
  }
}

void RegexAutomaton::write_out(std::string_view count) {
  const std::size_t comma = count.find(',');
  const std::uint64_t least = parse_unsigned(count.substr(0, comma)).value_or(0);
  const auto most = comma == count.npos ? least : parse_unsigned(count.substr(comma + 1));
  const Fragment body = std::exchange(groups_.back().latest, {});
  // Empty repetitions make up any number, so each copy stands for one that is not empty.
  const std::size_t needed = body.may_be_empty ? 1 : std::max<std::size_t>(least, 1);
  const std::size_t copies = most.value_or(needed);
  const std::size_t size = atoms_.size() - first_of_latest_;
  is_written_out_ = is_written_out_ && least <= most.value_or(least) &&
                    first_of_latest_ + size * copies <= kMostCopiedAtoms;
  if (!is_written_out_ || size * copies == 0) return;

  for (std::size_t index = first_of_latest_; index < first_of_latest_ + size; ++index) {
    atoms_[index].repetitions.push_back(0);
  }
  for (std::size_t offset = size; offset < size * copies; ++offset) {
    const std::size_t copy = offset / size;
    Atom atom = atoms_[first_of_latest_ + offset % size];
    WorkMeter::charge(atom.followers.size());
    atom.family += std::min(copy, needed - 1) * size;
    atom.repetitions.back() = copy;
    atom.followers = shifted(std::move(atom.followers), copy * size);
    Original& original = originals_[atom.original];
    original.may_pile_up |= ++original.copies > kFewCopies || original.is_in_loop;
    atoms_.push_back(std::move(atom));
  }
  Fragment whole{.may_be_empty = body.may_be_empty || least == 0, .first = body.first};
  for (std::size_t copy = 0; copy < copies; ++copy) {
    const Fragment each{false, shifted(body.first, copy * size), shifted(body.last, copy * size)};
    if (copy + 1 < copies) link(each.last, shifted(each.first, size));
    if (copy + 1 == copies && !most) loop(each);
    if (copy + 1 >= needed) whole.last.insert(whole.last.end(), each.last.begin(), each.last.end());
  }
  groups_.back().latest = std::move(whole);
}

void RegexAutomaton::repeat(std::string_view quantifier, std::string_view ebnf) {
  Fragment& latest = groups_.back().latest;
  if (quantifier == "{0,}") quantifier = "*";
  if (quantifier == "{1,}") quantifier = "+";
  if (quantifier.size() == 1) {
    if (quantifier != "?") loop(latest);
    latest.may_be_empty |= quantifier != "+";
    return;
  }
  if (counts_ == Counts::WrittenOut) return write_out(quantifier.substr(1, quantifier.size() - 2));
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
  std::vector<State> states{{whole.first, whole.may_be_empty}};
  std::map<State, std::size_t> numbers{{states.front(), 0}};
  std::string text;
  for (std::size_t number = 0; number < states.size(); ++number) {
    const State state = states[number];
    std::vector<std::string> choices;
    if (state.second) choices.emplace_back(R"("")");
    for (const std::size_t atom : state.first) {
      const std::string& ebnf = originals_[atoms_[atom].original].ebnf;
      WorkMeter::charge(ebnf.size());
      const State next{atoms_[atom].followers, std::ranges::binary_search(whole.last, atom)};
      const auto [entry, is_new] = numbers.emplace(next, states.size());
      if (is_new) states.push_back(next);
      choices.push_back(fmt::format("{} {}{}", ebnf, name, entry->second));
    }
    text += fmt::format("\n{}{} ::= {}", name, number, join(choices, " | "));
  }
  return text;
}

}  // namespace calrt
